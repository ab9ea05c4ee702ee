//! A unit of many template-heavy kernels, with a `main` that runs them all.

use std::fmt::Write;

const COUNT: usize = 56;
const FORMULAS: [&str; 7] = [
    "blend(a, b) + k",
    "a * b + k",
    "std::max(a, b) * k",
    "a > b ? T(a - b) : k",
    "std::min(T(a + k), b)",
    "(a + k) * (b + k)",
    "a == b ? k : blend(b, a)",
];

pub fn source() -> String {
    let mut text = String::from(
        "#include \"kernels.h\"\n\nnamespace {\n\nlong calls;\n\n\
         template <class T>\nT blend(T a, T b) { return T(a * 3 + b); }\n\n",
    );
    for number in 0..COUNT {
        let formula = FORMULAS[number % FORMULAS.len()];
        let constant = number + 2;
        let _ = write!(
            text,
            "void kernel_{number}(const Operands& operands) {{\n  ++calls;\n  \
             dispatch(operands.type, [&](auto zero) {{\n    using T = decltype(zero);\n    \
             const T k = /*edit*/ {constant};\n    \
             binary_loop<T>(operands, [=](T a, T b) -> T {{ return {formula}; }});\n  }});\n}}\n\n"
        );
    }
    text += "} // namespace\n\n";
    text.extend((0..COUNT).map(|number| format!("REGISTER_KERNEL(kernel_{number});\n")));
    text + "\nint main() {\n  double sum = exercise<std::uint8_t>(Type::Byte) + \
            exercise<std::uint32_t>(Type::Int);\n  sum += exercise<float>(Type::Float) + \
            exercise<double>(Type::Double);\n  std::printf(\"%.1f %ld\\n\", sum, calls);\n}\n"
}
