//! Combining hashes.

/// Adds `value` to a running hash. The order of the values matters, and so does each of their bits.
#[inline]
pub fn mix(state: u128, value: u128) -> u128 {
    const ODD: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
    let product = (state.rotate_left(29) ^ value).wrapping_mul(ODD);
    (product ^ product >> 64).wrapping_mul(ODD) ^ state
}
