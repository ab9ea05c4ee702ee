//! What each option means for slices and patches.

/// `-f` flags, without `-f` or `-fno-`, under which unused code leaves the object alone.
#[rustfmt::skip]
pub(crate) const SLICE_SAFE_FEATURES: &[&str] = &[
    // Linkage and layout.
    "PIC", "pic", "PIE", "pie", "plt", "common", "visibility*", "semantic-interposition",
    "function-sections", "data-sections", "unique-section-names", "addrsig", "ident", "lto",
    "fat-lto-objects", "use-ld=*", "use-linker-plugin", "tls-model=*", "gnu-unique", "weak",
    "zero-initialized-in-bss", "use-cxa-atexit", "use-init-array", "direct-access-external-data",
    "wchar-type=*", "signed-wchar", "exec-charset=*", "conserve-stack", "stack-limit",
    "align-*", "short-enums", "short-wchar", "pack-struct*", "abi-version=*", "random-seed=*",
    "clang-abi-compat=*", "integrated-as", "integrated-cc1", "emulated-tls",
    "abi-compat-version=*", "basic-block-address-map", "binutils-version=*", "c++-abi=*",
    "call-saved-*", "call-used-*", "fixed-a*", "fixed-d*", "fixed-g*", "fixed-i*", "fixed-l*",
    "fixed-o*", "fixed-r*", "fixed-x*", "fixed-e*", "declone-ctor-dtor", "extern-tls-init",
    "leading-underscore", "limit-function-alignment", "min-function-alignment=*",
    "max-type-align=*", "new-alignment=*", "patchable-function-entry=*", "pcc-struct-return",
    "reg-struct-return", "section-anchors", "separate-named-sections", "sso-struct=*",
    "stack-size-section", "unique-basic-block-section-names", "unique-internal-linkage-names",
    "wide-exec-charset=*", "experimental-relative-c++-abi-vtables",
    "register-global-dtors-with-atexit", "rtti-data", "autolink", "sync-libcalls", "trampolines",
    "trampoline-impl=*", "use-cxa-get-exception-ptr", "link-libatomic", "rtlib-*", "temp-file",
    "integrated-objemitter", "aapcs-bitfield-*", "ropi", "rwpi", "inhibit-size-directive",
    "c++-static-destructors*", "lto-unit", "split-lto-unit", "unified-lto", "preserve-as-comments",
    // Hardening and unwinding.
    "stack-protector*", "stack-clash-protection", "stack-check*", "cf-protection*", "trapv",
    "omit-frame-pointer", "unwind-tables*", "asynchronous-unwind-tables", "dwarf2-cfi-asm",
    "trivial-auto-var-init=*", "zero-call-used-regs=*", "strict-flex-arrays*", "hardened",
    "aarch64-jump-table-hardening", "dwarf-exceptions", "emit-dwarf-unwind=*", "force-dwarf-frame",
    "hardcfr-*", "harden-*", "ptrauth-*", "stack-limit-*", "trap-function=*", "trapv-handler=*",
    "trivial-auto-var-init-max-size=*", "unreachable-traps", "zero-init-padding-bits=*",
    "instrument-functions", "instrument-functions-once", "instrument-functions-after-inlining",
    "instrument-function-entry-bare",
    // Language.
    "exceptions", "cxx-exceptions", "non-call-exceptions", "rtti", "permissive", "signed-char",
    "unsigned-char", "signed-bitfields", "wrapv*", "strict-*", "builtin*", "freestanding",
    "hosted", "gnu89-inline", "gnu-keywords", "asm", "threadsafe-statics", "sized-deallocation",
    "aligned-new*", "aligned-allocation", "char8_t", "coroutines", "concepts*", "operator-names",
    "elide-constructors", "template-depth*", "constexpr-*", "bracket-depth*", "check-new",
    "lax-vector-conversions*", "dollars-in-identifiers", "ext-numeric-literals", "openmp*",
    "delete-null-pointer-checks", "lifetime-dse*", "access-control", "new-ttp-matching",
    "relaxed-template-template-args", "gnuc-version=*", "canonical-system-headers",
    "allow-parameterless-variadic-functions", "assume-nothrow-exception-dtor",
    "assume-sane-operators-new-delete", "assume-unique-vtables", "assumptions", "cond-mismatch",
    "coro-aligned-allocation", "define-target-os-macros", "delete-dead-exceptions",
    "enforce-eh-specs", "experimental-library", "extend-arguments=*", "extended-identifiers",
    "force-enable-int128", "gnu-inline-asm", "heinous-gnu-extensions", "max-include-depth=*",
    "new-infallible", "new-inheriting-ctors", "nonansi-builtins", "nothrow-opt",
    "operator-arrow-depth=*", "range-for-ext-temps", "strong-eval-order*", "unsigned-bitfields",
    "complete-member-pointers", "file-reproducible", "large-source-files", "discard-value-names",
    // Floating point.
    "fast-math", "math-errno", "trapping-math", "rounding-math", "signaling-nans", "signed-zeros",
    "finite-math-only", "unsafe-math-optimizations", "associative-math", "reciprocal-math",
    "fp-contract=*", "fp-model=*", "fp-exception-behavior=*", "excess-precision=*", "float-store",
    "cx-limited-range", "cx-fortran-rules", "denormal-fp-math*", "approx-func", "honor-*",
    "complex-arithmetic=*", "cx-method=*", "experimental-strict-floating-point", "fp-eval-method=*",
    "fp-int-builtin-inexact", "permitted-flt-eval-methods=*", "protect-parens",
    "single-precision-constant", "veclib=*",
    // Optimisation.
    "inline", "inline-functions*", "inline-small-functions", "inline-limit=*", "unroll-*",
    "tree-*", "vectorize", "slp-vectorize", "vect-cost-model*", "optimize-sibling-calls",
    "jump-tables", "merge-constants", "merge-all-constants", "gcse*", "schedule-*", "ipa-*",
    "reorder-*", "peel-loops", "prefetch-loop-arrays", "expensive-optimizations", "crossjumping",
    "rename-registers", "devirtualize*", "partial-inlining", "finite-loops", "split-loops",
    "unswitch-loops", "var-tracking*",
    "aggressive-loop-optimizations", "allocation-dce", "allow-store-data-races", "auto-inc-dec",
    "avoid-store-forwarding", "bit-tests", "branch-count-reg", "caller-saves", "code-hoisting",
    "combine-stack-adjustments", "compare-elim", "cprop-registers", "cse-*", "dce", "defer-pop",
    "delayed-branch", "dep-fusion", "dse", "early-inlining", "ext-dce", "fold-*",
    "forward-propagate", "function-cse", "graphite*", "guess-branch-probability",
    "hoist-adjacent-loads", "if-conversion*", "indirect-inlining", "inline-atomics",
    "inline-stringops*", "inline-hint-functions", "inline-limit-*", "inline-max-stacksize=*",
    "ira-algorithm=*", "ira-hoist-pressure", "ira-loop-pressure", "ira-region=*", "ira-share-*",
    "isolate-erroneous-paths-*", "ivopts", "late-combine-instructions", "live-patching*",
    "live-range-shrinkage", "loop-*", "lra-remat", "malloc-dce*", "modulo-sched*", "move-loop-*",
    "optimize-crc", "optimize-strlen", "peephole*", "predictive-commoning", "printf-return-value",
    "ree", "rerun-*", "reschedule-modulo-scheduled-loops", "sched-critical-*", "sched-dep-*",
    "sched-group-*", "sched-interblock", "sched-last-*", "sched-pressure", "sched-rank-*",
    "sched-spec*", "sched-stalled-*", "sched2-*", "sel-sched-*", "selective-scheduling*",
    "shrink-wrap*", "simd-cost-model=*", "split-ivs-in-unroller", "split-paths",
    "split-wide-types*", "ssa-*", "stack-reuse=*", "stdarg-opt", "store-merging", "thread-jumps",
    "toplevel-reorder", "tracer", "unconstrained-commons", "variable-expansion-in-unroller",
    "version-loops-for-strides", "web", "atomic-*", "experimental-loop-fusion",
    "fine-grained-bitfield-accesses", "global-isel", "convergent-functions",
    "verify-intermediate-code", "checking*",
    // Debug info and diagnostics.
    "debug-prefix-map=*", "file-prefix-map=*", "macro-prefix-map=*", "coverage-prefix-map=*",
    "debug-compilation-dir*", "file-compilation-dir=*", "coverage-compilation-dir=*",
    "standalone-debug", "limit-debug-info", "debug-default-version=*", "working-directory",
    "diagnostics-*", "color-diagnostics", "ansi-escape-codes", "caret-diagnostics", "show-column",
    "message-length=*", "max-errors=*", "error-limit*", "template-backtrace-limit*",
    "macro-backtrace-limit*", "track-macro-expansion*", "elide-type", "spell-checking",
    "pretty-templates", "crash-diagnostics*",
    "caret-diagnostics-max-lines=*", "debug-ranges-base-address", "emit-class-debug-always",
    "emit-struct-debug-*", "extend-variable-liveness*", "merge-debug-strings", "optional-diags",
    "report-bug", "show-overloads=*", "show-source-location", "spell-checking-limit=*",
    "split-dwarf-inlining", "tabstop=*", "eliminate-unused-debug-*",
    // Added by Clang's driver.
    "deprecated-macro", "skip-odr-check-in-gmf", "implicit-modules", "complex-range=*",
    "assume-sane-operator-new", "verbose-asm", "half-no-semantic-interposition",
    // GCC accepts these, and ignores them.
    "argument-alias", "argument-noalias*", "branch-target-load-optimize*", "btr-bb-exclusive",
    "check-data-deps", "conserve-space", "deduce-init-list", "default-inline",
    "eliminate-dwarf2-dups", "for-scope", "force-addr", "friend-injection", "multiflags",
    "optimize-register-move", "regmove", "see", "strength-reduce", "unit-at-a-time",
    "unsafe-loop-optimizations", "zee",
];

/// `-g` flags, without `-g` or `-gno-`, that give plain DWARF without macros.
#[rustfmt::skip]
pub(crate) const SLICE_SAFE_DEBUG: &[&str] = &[
    "", "0", "1", "2", "gdb", "gdb0", "gdb1", "gdb2", "lldb", "dwarf", "dwarf-2", "dwarf-3",
    "dwarf-4", "dwarf-5", "dwarf32", "line-tables-only", "mlt", "column-info", "strict-dwarf",
    "record-gcc-switches", "split-dwarf", "statement-frontiers", "variable-location-views",
    "inline-points", "as-loc-support", "as-locview-support", "call-site-info", "describe-dies",
    "en-reproducer*", "gnu-pubnames", "pubnames", "inline-line-tables",
    "internal-reset-location-views", "key-instructions", "structor-decl-linkage-names",
    "variable-location-views=*",
];

/// The other `-f` and `-g` flags that the supported compilers list. Like any flag that no table has,
/// they turn slices off. Naming them lets a test find those that a new compiler adds.
#[cfg(test)]
#[rustfmt::skip]
const OTHERS: &[&str] = &[
    // Unused code or positions may reach the output.
    "-fanalyzer*", "-fdebug-info-for-profiling", "-fforce-emit-vtables", "-fimplement-inlines",
    "-fimplicit-inline-templates", "-fimplicit-templates", "-finstrument-functions-exclude-*",
    "-fspeculatively-call-stored-functions", "-fsplit-stack", "-fvirtual-function-elimination",
    "-fvtable-*", "-fvtv-*", "-fwhole-program*", "-fxray-*", "-fasan-shadow-offset=*",
    "-falloc-token-*", "-fallow-runtime-check-*", "-fexperimental-sanitize-*",
    "-fexperimental-call-graph-section", "-fjmc", "-fstrub=*", "-fbasic-block-sections=*",
    "-fsplit-machine-functions", "-fpartition-static-data-sections", "-frandomize-layout-seed=*",
    "-ftrivial-auto-var-init-stop-after=*", "-funique-source-file-*", "-fmax-tokens=*",
    "-fcomment-block-commands=*", "-fsafe-buffer-usage-suggestions", "-fcanon-prefix-map",
    "-finit-global-zero", "-fignore-exceptions",
    // Profiles and coverage.
    "-fprofile*", "-fcondition-coverage", "-fpath-coverage*", "-fcoverage-mcdc", "-fcodegen-data-*",
    "-fmemory-profile*", "-forder-file-instrumentation", "-fpseudo-probe-*", "-fsample-profile-*",
    "-ftemporal-profile", "-fvpt",
    // Languages and extensions that the slicer does not read.
    "-fallow-editor-placeholders", "-faltivec-*", "-fborland-extensions", "-fcontract*",
    "-fdeclspec", "-fdefer-ts", "-fdelayed-template-parsing", "-fdigraphs", "-fenable-matrix",
    "-fmatrix-*", "-fexperimental-late-parse-attributes", "-fexperimental-new-constant-interpreter",
    "-fexperimental-openacc-*", "-ffixed-point", "-fgimple", "-fgnu-tm", "-fimmediate-escalation",
    "-fimplicit-constexpr", "-fincremental-extensions", "-fknr-functions", "-fnamed-loops",
    "-fopenacc-*", "-fpascal-strings", "-fplan9-extensions", "-fraw-string-literals",
    "-freflection", "-fwritable-strings", "-fzvector", "-fclangir", "-fobjc-*", "-fgnu-runtime",
    "-fconstant-cfstrings", "-fdisable-block-*", "-fswift-*", "-fada-*", "-fgnat-*", "-fcuda-*",
    "-fgpu-*", "-fhip-*", "-foffload-*", "-fuse-cuid=*", "-fhlsl-*", "-fdx-*", "-fspv-*",
    "-fbuild-session-*", "-fforce-check-cxx20-*", "-fexperimental-modules-*", "-flang-info-*",
    "-fsystem-module", "-fvalidate-ast-*", "-fsearch-include-path*", "-fthinlto-*",
    // Other systems and formats.
    "-fapple-*", "-fapplication-extension", "-fasync-exceptions", "-fauto-import",
    "-femit-compact-*", "-ffuchsia-*", "-fms-*", "-fmsc-*", "-fseh-exceptions", "-fsjlj-exceptions",
    "-fwasm-exceptions", "-fwinx64-*", "-fxl-*", "-fzos-*", "-gcoff*", "-gdwarf-*", "-gdwarf64",
    "-gline-directives-only", "-gprune-btf", "-gpulibc", "-gtoggle",
    // For the compiler's own developers.
    "-fbuilding-libgcc", "-fdbg-cnt*", "-fdisable-*", "-fenable-*", "-ffixed-*", "-fhelp*",
    "-fira-verbose=*", "-fpost-ipa-*", "-fpre-ipa-*", "-frandom-seed",
    "-fsched-verbose=*", "-fself-test=*",
    "-fshow-skipped-includes", "-fstats", "-ftarget-help", "-fversion",
    // Removed, and warned of.
    "-fall-virtual", "-falt-external-templates", "-fcheck-pointer-bounds", "-fchkp-*", "-fcilkplus",
    "-fenum-int-equiv", "-fexternal-templates", "-fguiding-decls", "-fhandle-exceptions",
    "-fhuge-objects", "-flabels-ok", "-fmudflap*", "-fname-mangling-*", "-fnew-abi",
    "-fnonnull-objects", "-frepo", "-fsquangle", "-fthis-is-variable", "-fxref",
];

/// Flags that add positions, files or encodings which slices follow. Precompiled includes and parts
/// do not.
#[rustfmt::skip]
pub(crate) const FOLLOWED_BY_SLICES: &[&str] = &[
    "-gz", "-gz=none", "-gz=zlib", "-gz=zstd", "--compress-debug-sections",
    "--compress-debug-sections=none", "--compress-debug-sections=zlib",
    "--compress-debug-sections=zstd", "-gsplit-dwarf", "-gsplit-dwarf=split", "-split-dwarf-file",
    "-split-dwarf-output", "-include-pch", "-fpch-preprocess", "-fpch-instantiate-templates",
    "-fno-pch-timestamp", "-fmodules", "-fmodules-ts", "-fdeps-*", "-fsanitize-recover*",
    "-fno-sanitize*", "-fsanitize-trap*", "-fsanitize-undefined-trap-on-error",
    "-fsanitize-address-*", "-fsanitize-merge*", "-fsanitize-minimal-runtime", "-fsanitize-link-*",
    "-fsanitize-memory-param-retval", "-fsanitize-thread-*",
];

/// The values of `-fsanitize=` whose records of positions can be moved, or that have none.
#[rustfmt::skip]
pub(crate) const SLICE_SAFE_SANITIZERS: &[&str] = &[
    "address", "kernel-address", "pointer-compare", "pointer-subtract", "leak", "thread",
    "undefined", "alignment", "array-bounds", "bool", "bounds", "bounds-strict", "builtin", "enum",
    "float-*", "function", "implicit-*", "integer*", "local-bounds", "nonnull-attribute", "null",
    "object-size", "pointer-overflow", "return", "returns-nonnull-attribute", "shift*",
    "signed-integer-overflow", "unreachable", "unsigned-*", "vla-bound", "vptr",
];

/// Flags with which one function's code depends on others even at `-O0`.
#[rustfmt::skip]
pub(crate) const OPTIMISING: &[&str] = &[
    "-fipa-*", "-finline", "-finline-*", "-fpartial-inlining", "-fdevirtualize*", "-ftree-*",
    "-freorder-*", "-foptimize-sibling-calls", "-findirect-inlining", "-ftoplevel-reorder",
];

/// Flags with which one function's code or warnings depend on others in more ways than a patch
/// allows for, or with which a patch cannot tell one definition from another.
#[rustfmt::skip]
pub(crate) const PATCH_UNSAFE: &[&str] = &[
    "-fmerge-all-constants", "-fnon-call-exceptions", "-fpatchable-function-entry=*",
    "-fstack-size-section", "-fbasic-block-address-map", "-finstrument-function*", "-fharden-*",
    "-fsection-anchors", "-funique-internal-linkage-names", "-finhibit-size-directive",
    "-fexperimental-relative-c++-abi-vtables", "-fptrauth-*", "-fdeclone-ctor-dtor",
    "-fregister-global-dtors-with-atexit", "-fseparate-named-sections",
    "-emit-llvm-bc", "-gpubnames",
    "-fno-weak", "-femulated-tls", "-fno-use-init-array", "-fno-use-cxa-atexit", "-fcommon",
    "-fno-asynchronous-unwind-tables", "-fno-dwarf2-cfi-asm", "-fpermissive", "-mcmodel=*",
    "-mindirect-branch*", "-mfunction-return*", "-mretpoline*", "-mpreferred-stack-boundary=*",
    "-mincoming-stack-boundary=*", "-Wsuggest-*", "-Wmissing-noreturn", "-Wpadded",
];

/// Warnings, without `-W` or `-Werror=`, that look at comments or at code that nothing uses.
#[rustfmt::skip]
pub(crate) const SLICE_UNSAFE_WARNINGS: &[&str] = &[
    "documentation*", "everything", "unused-template", "unused-member-function",
    "implicit-fallthrough=1", "system-headers", "ctor-dtor-privacy", "noexcept",
    "undefined-func-template",
];

/// Flags with which macros, comments or skipped code show in an output.
#[rustfmt::skip]
pub(crate) const SEE_ALL_TEXT: &[&str] = &[
    "-g3", "-ggdb3", "-gstabs*", "-gcodeview*", "-debug-info-macro", "-gembed-source",
    "-fcoverage-mapping", "-fdiagnostics-format=*", "-fdiagnostics-generate-patch",
    "-Wdocumentation*", "-Werror=documentation*", "-Weverything", "-Wimplicit-fallthrough=1",
    "-Werror=implicit-fallthrough=1",
];

#[cfg(test)]
mod tests {
    use std::process::Command;

    use bstr::ByteSlice;

    use super::*;
    use crate::Role;
    use crate::flag::look_up;
    use crate::tables::{CLANG_BACKEND, DRIVER, listed};

    fn is_classified(word: &[u8]) -> bool {
        let (letter, name) = word.split_at(2);
        let name = name.strip_prefix(b"no-").unwrap_or(name);
        let positive = [letter, name].concat();
        let has_role = |word: &[u8]| {
            let mut tables = [DRIVER, CLANG_BACKEND].into_iter();
            tables.any(|it| look_up(word, it).role != Role::Unknown)
        };
        let safe = match letter {
            b"-f" => SLICE_SAFE_FEATURES,
            _ => SLICE_SAFE_DEBUG,
        };
        has_role(word) || has_role(&positive) || listed(safe, name) || listed(OTHERS, &positive)
    }

    /// To try another compiler, name it in `RECUT_TEST_COMPILER`.
    #[test]
    fn every_flag_that_a_compiler_lists_is_classified() {
        let in_home = |_| std::env::var("HOME").map(|home| home + "/.cache");
        let cache = std::env::var("XDG_CACHE_HOME").or_else(in_home).unwrap();
        let newest =
            ["gcc-16/bin/gcc", "clang-22/bin/clang"].map(|it| format!("{cache}/recut-dev/{it}"));
        let compilers = ["gcc".to_owned(), "clang-19".to_owned()].into_iter();
        for compiler in compilers
            .chain(newest)
            .chain(std::env::var("RECUT_TEST_COMPILER"))
        {
            let requests: &[&str] = match compiler.contains("clang") {
                true => &["--help-hidden"],
                false => &[
                    "--help=common",
                    "--help=optimizers",
                    "--help=c",
                    "--help=c++",
                ],
            };
            let help = |it| Command::new(&compiler).arg(it).output().unwrap().stdout;
            let text = bstr::concat(requests.iter().map(help));
            let flags = text.lines().filter_map(|line| {
                let is_name = |it: &&u8| it.is_ascii_alphanumeric() || b"-_+=".contains(it);
                let rest = line.strip_prefix(b"  ")?;
                let word = &rest[..rest.iter().take_while(is_name).count()];
                listed(&["-f*", "-g*"], word).then_some(word.as_bstr())
            });
            let (known, new): (Vec<_>, Vec<_>) = flags.partition(|it| is_classified(it));
            assert!(known.len() > 500, "{compiler} lists too few flags");
            assert!(new.is_empty(), "{compiler} has new flags: {new:?}");
        }
    }
}
