//! What the slicer has to know about a unit's compiler and flags.

use recut_cmdline::{Family, Language, Probe};

pub fn slicer_options(probe: &Probe) -> (recut_slicer::Language, recut_slicer::Options) {
    let traits = &probe.slice_traits;
    let language = match probe.language {
        Language::Cxx => recut_slicer::Language::Cxx,
        _ => recut_slicer::Language::C,
    };
    let options = recut_slicer::Options {
        clang: probe.family == Family::Clang,
        debug_info: traits.debug_info || traits.sanitizes,
        registers_variables: traits.has_redzones && probe.family == Family::Gcc,
        openmp: traits.openmp,
        optimises: traits.optimises,
        devirtualises: traits.devirtualises,
        warns_unused_constants: traits.warns_unused_constants,
    };
    (language, options)
}
