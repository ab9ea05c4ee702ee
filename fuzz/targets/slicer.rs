#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| recut_fuzz_checks::slicer::check(input));
