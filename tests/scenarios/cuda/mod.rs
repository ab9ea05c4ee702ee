//! nvcc and Clang's CUDA mode. No GPU is needed: the device code must be the plain compiler's, byte
//! for byte, and the host code equivalent.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use recut_tests::{Rung, Sandbox, Tolerance, process, stand_in, tool};

const TWO_DEVICES: &str =
    "-gencode arch=compute_75,code=sm_75 -gencode=arch=compute_80,code=[sm_80,compute_80]";
const UNIT: &str = r#"#include "value.h"
#if __CUDA_ARCH__ == 750
#include "turing.h"
#endif
namespace { template <class T> __global__ void scale(T *p) { T sum = 0; T *q = &sum; *q += *p; *p = sum * FACTOR; } }
int launch(int *p) {
    scale<<<1, 1>>>(p);
    return 7;
}
"#;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("unit.cu", UNIT);
    sandbox.write("include/value.h", "#define FACTOR 3\n");
    sandbox.write("include/turing.h", "");
    sandbox
}

fn toolkit() -> PathBuf {
    tool("nvcc").ancestors().nth(2).unwrap().into()
}

fn nvcc(flags: &str) -> String {
    format!(
        "{} {flags} -Iinclude unit.cu -o unit.o",
        tool("nvcc").display()
    )
}

fn replace(sandbox: &Sandbox, path: &str, old: &str, new: &str) {
    let text = process::text(&sandbox.read(path));
    assert!(text.contains(old), "no {old} in {path}");
    sandbox.write(path, text.replace(old, new));
}

fn device_code(sandbox: &Sandbox, object: &[u8]) -> Vec<u8> {
    let [whole, part] = ["whole", "part"].map(|name| sandbox.root().join(name));
    fs::write(&whole, object).unwrap();
    let sections = ["-j", ".nv_fatbin", "-j", "__nv_relfatbin", "-O", "binary"];
    process::succeed(
        sandbox
            .command("objcopy")
            .args(sections)
            .args([&whole, &part]),
    );
    let code = fs::read(part).unwrap();
    assert!(!code.is_empty());
    code
}

/// Compares with the plain compiler. Returns the rung, and for how many architectures device code
/// was reused.
#[track_caller]
fn compile(sandbox: &Sandbox, line: &str) -> (Rung, usize) {
    let tolerance = Tolerance {
        equivalent: true,
        ..Tolerance::default()
    };
    let (before, words) = (sandbox.stats(), line.split_whitespace().collect::<Vec<_>>());
    let outcome = sandbox.compare(&words, &tolerance, process::run).unwrap();
    for ((path, plain), (_, cached)) in outcome.files.iter().zip(&outcome.cached_files) {
        if path.extension().is_some_and(|it| it == "o") {
            assert!(device_code(sandbox, plain) == device_code(sandbox, cached));
        }
    }
    let rung = sandbox.stats().rung_since(&before).unwrap();
    let why = process::text(&process::run(sandbox.recut().args(["why", "unit.cu"])).stdout);
    let count = why
        .split_once("reused for ")
        .map(|(_, rest)| rest[..1].parse().unwrap());
    (rung, count.unwrap_or(0))
}

#[test]
fn device_code_is_made_only_when_it_changes() {
    let sandbox = project();
    sandbox.write("options", "-O2 -Xcompiler -fPIC,-Wall");
    let line = nvcc(&format!(
        "{TWO_DEVICES} --options-file options -ccbin g++ -MD -MP -c"
    ));
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 0));
    assert_eq!(compile(&sandbox, &line), (Rung::Direct, 0));

    replace(
        &sandbox,
        "unit.cu",
        "return 7;",
        "int more = *p;\n    return more;",
    );
    sandbox.write(
        "include/value.h",
        "#include <utility>\nstruct Unused {};\n#define FACTOR 3\n",
    );
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 2));

    let old = sandbox.read("unit.o");
    sandbox.write("include/turing.h", "#undef FACTOR\n#define FACTOR 5\n");
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 1));
    let verdict = recut_object::compare(&old, &sandbox.read("unit.o"));
    assert!(matches!(verdict, recut_object::Verdict::Different(_)));

    let more = line + " --threads 2 -gencode arch=compute_90,code=sm_90";
    assert_eq!(compile(&sandbox, &more), (Rung::Compiled, 2));
}

#[test]
fn host_code_that_launches_another_kernel_changes_the_device_code() {
    let sandbox = project();
    let line = nvcc("-arch=sm_80 -dc -g -MMD -MT target -MF deps");
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 0));
    replace(&sandbox, "unit.cu", ">>>(p)", ">>>((float *)p)");
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 0));

    // Only the compile of nvcc's generated files reads this header.
    sandbox.write(
        "include/fatbinary_section.h",
        "#include_next <fatbinary_section.h>\nint shadowed = 1;\n",
    );
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 1));
    sandbox.shell("nm unit.o | grep shadowed");
}

/// A copy of nvcc whose `cicc` writes a line to `log` for each run.
fn nvcc_with_logged_cicc(sandbox: &Sandbox, log: &Path) -> PathBuf {
    let (real, copy) = (toolkit(), sandbox.root().join("toolkit"));
    let script = format!(
        "case $* in *--device-syntax-only*) echo front-end ;; *) echo whole ;; esac >>'{}'
         exec '{}/nvvm/bin/cicc' \"$@\"",
        log.display(),
        real.display()
    );
    stand_in(&copy.join("cicc"), "gcc", &script);
    let profile = fs::read_to_string(real.join("bin/nvcc.profile")).unwrap();
    let top = real.join("targets/x86_64-linux");
    let profile = profile
        .replace("$(_HERE_)/../$(_TARGET_DIR_)", top.to_str().unwrap())
        .replace("$(TOP)/nvvm/bin", copy.to_str().unwrap());
    fs::write(copy.join("nvcc.profile"), profile).unwrap();
    // Open for writing here, it could leak into another thread's fork and fail with ETXTBSY.
    process::succeed(sandbox.command("cp").arg(tool("nvcc")).arg(&copy));
    copy.join("nvcc")
}

/// The object is right either way, so only the runs of `cicc` show what the stored lines decided.
#[test]
fn the_front_end_is_tried_only_while_the_lines_of_known_device_code_remain() {
    let sandbox = project();
    let log = sandbox.root().join("cicc.log");
    let nvcc = nvcc_with_logged_cicc(&sandbox, &log);
    let line = format!("{} -arch=sm_80 -Iinclude -c unit.cu", nvcc.display());
    let runs_of_cicc = || {
        fs::write(&log, "").unwrap();
        assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
        let logged = fs::read_to_string(&log).unwrap();
        let runs = logged.strip_suffix("whole\n");
        runs.expect("the plain compiler runs last").to_owned()
    };
    assert_eq!(runs_of_cicc(), "whole\n");

    replace(&sandbox, "unit.cu", "return 7;", "return 8;");
    assert_eq!(runs_of_cicc(), "front-end\n");

    replace(&sandbox, "unit.cu", "T sum = 0;", "T sum = 1;");
    assert_eq!(runs_of_cicc(), "whole\n");

    // The device code before the last is remembered too.
    replace(&sandbox, "unit.cu", "T sum = 1;", "T sum = 0;");
    replace(&sandbox, "unit.cu", "return 8;", "return 9;");
    assert_eq!(runs_of_cicc(), "front-end\n");

    // Every line remains, but the device code is another: the lines alone must not decide.
    replace(&sandbox, "unit.cu", ">>>(p)", ">>>((float *)p)");
    assert_eq!(runs_of_cicc(), "front-end\nwhole\n");
}

#[test]
fn line_info_has_this_folder_and_the_size_of_this_source() {
    let mut sandbox = project();
    sandbox.shell("mkdir one two");
    let nvcc = tool("nvcc").display().to_string();
    let line = format!("{nvcc} -arch=sm_80 -lineinfo -I../include -c ../unit.cu");
    for folder in ["one", "two"] {
        sandbox.enter(folder);
        assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
    }
    assert_eq!(compile(&sandbox, &line).0, Rung::Direct);
    sandbox.shell("touch -d '1 hour ago' ../unit.cu");
    assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
    assert!(sandbox.ask(&["why", "../unit.cu"]).contains("reused for 1"));
    assert_eq!(compile(&sandbox, &line).0, Rung::Direct);
    sandbox.shell("echo '// The PTX stays.' >>../unit.cu");
    assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
}

#[test]
fn the_flags_of_a_pytorch_extension_are_cached() {
    let sandbox = project();
    let line = nvcc(
        "--generate-dependencies-with-compile --dependency-output unit.o.d -ccbin gcc \
         -DTORCH_EXTENSION_NAME=unit -DPYBIND11_STDLIB=\"_libstdcpp\" -isystem include \
         -D__CUDA_NO_HALF_OPERATORS__ --expt-relaxed-constexpr --compiler-options '-fPIC' \
         -gencode=arch=compute_80,code=compute_80 -gencode=arch=compute_80,code=sm_80 -std=c++17 -c",
    );
    assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
    assert_eq!(compile(&sandbox, &line).0, Rung::Direct);
}

#[test]
fn a_wrapper_is_followed_around_nvcc_but_not_around_its_host_compiler() {
    let sandbox = project();
    let flags = "-arch=sm_80 -Iinclude -c unit.cu";
    let real = tool("nvcc").display().to_string();
    sandbox.script("nvcc", &format!("{real} \"$@\" && touch unit.side"));
    for rung in [Rung::Compiled, Rung::Direct] {
        assert_eq!(compile(&sandbox, &format!("./nvcc {flags}")).0, rung);
    }
    sandbox.script("g++", "exec g++ $MORE \"$@\"");
    let line = format!("{real} -ccbin ./g++ {flags}");
    assert_eq!(compile(&sandbox, &line).0, Rung::Bypassed);
    assert_eq!(sandbox.stats().0["bypass_reasons"]["wrapped_tool"], 1);
}

#[test]
fn a_depfile_of_the_host_compiler_is_left_to_nvcc() {
    let sandbox = project();
    let line = nvcc("-arch=sm_80 -Xcompiler -MMD -c");
    process::succeed(sandbox.recut().args(line.split(' ')));
    sandbox.shell("grep '^unit.o:' unit.d");
}

#[test]
fn warnings_and_errors_are_nvccs() {
    let sandbox = project();
    let line = nvcc("-arch=sm_70 -Xcompiler=-Wall -c");
    replace(
        &sandbox,
        "unit.cu",
        "return 7;",
        "int idle; // first\n#warning mind\n return 7;",
    );
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 0));
    assert_eq!(compile(&sandbox, &line), (Rung::Direct, 0));
    replace(&sandbox, "unit.cu", "// first", "// second");
    assert_eq!(compile(&sandbox, &line), (Rung::Slice, 0));
    // The host compiler's warning quotes the comment, so its step runs again.
    let comparison =
        "unsigned few = 1; int many = 2; if (few < many) return 1; // third\n return 7;";
    replace(&sandbox, "unit.cu", "return 7;", comparison);
    assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
    replace(&sandbox, "unit.cu", "// third", "// fourth");
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 1));
    // An error in host code that only the device's pass sees.
    replace(
        &sandbox,
        "unit.cu",
        "return 7;",
        "\n#ifdef __CUDA_ARCH__\nnothing();\n#endif\nreturn 7;",
    );
    assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
    assert!(!sandbox.path("unit.o").exists());
}

#[test]
fn variables_of_nvcc_count_and_exact_mode_takes_no_slice() {
    let mut sandbox = project();
    sandbox.set("RECUT_VERIFY", "1");
    let line = nvcc("-arch=sm_80 -c");
    let request = |sandbox: &Sandbox| {
        let output = process::run(sandbox.recut().args(line.split(' ')));
        assert_eq!(process::text(&output.stderr), "");
        sandbox.ask(&["why", "unit.cu"])
    };
    request(&sandbox);
    sandbox.unset("RECUT_VERIFY");
    replace(&sandbox, "unit.cu", "return 7", "return 8");
    assert!(request(&sandbox).contains("reused for 1"));
    sandbox.set("RECUT_MODE", "exact");
    assert!(request(&sandbox).contains("reused for 0"));
    sandbox.set("NVCC_APPEND_FLAGS", "-lineinfo");
    assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 0));
}

#[test]
fn a_cmake_project_hits_and_is_compiled_ahead() {
    let mut sandbox = project();
    sandbox.set("RECUT_AHEAD", "1");
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.20)\nproject(p CUDA)\nadd_library(p unit.cu)\n\
         target_include_directories(p PRIVATE include)\n\
         target_compile_definitions(p PRIVATE NAME=\"a b\")\n",
    );
    sandbox.shell(&format!(
        "{} -B build -DCMAKE_CUDA_COMPILER={} -DCMAKE_CUDA_ARCHITECTURES=80 \
         -DCMAKE_CUDA_COMPILER_LAUNCHER=recut",
        tool("cmake").display(),
        tool("nvcc").display(),
    ));
    let build = |expected| {
        let before = sandbox.stats();
        sandbox.shell("make -C build clean all");
        assert_eq!(sandbox.stats().rung_since(&before).unwrap(), expected);
    };
    build(Rung::Compiled);
    build(Rung::Direct);
    sandbox.write("include/value.h", "#define FACTOR 12345\n");
    sandbox.ask(&["wait"]);
    build(Rung::Direct);
    let dump = toolkit().join("bin/cuobjdump");
    sandbox.shell(&format!(
        "{} -ptx build/libp.a | grep 12345",
        dump.display()
    ));
}

#[test]
fn clang_reads_the_source_once_for_each_device() {
    let mut sandbox = project();
    // Clang's headers include this one, which is part of a library and not of the compiler.
    sandbox.write("include/curand_mtgp32_kernel.h", "");
    let root = toolkit().display().to_string();
    let line = format!(
        "clang++-19 --cuda-path={root}/targets/x86_64-linux --ptxas-path={root}/bin/ptxas \
         -Wno-unknown-cuda-version --cuda-gpu-arch=sm_75 --offload-arch=sm_80 -Iinclude -MD -c unit.cu"
    );
    let path = sandbox.variable("PATH").unwrap().display();
    sandbox.set("PATH", format!("{path}:{root}/bin"));
    assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
    assert_eq!(compile(&sandbox, &line).0, Rung::Direct);
    sandbox.write("include/turing.h", "#undef FACTOR\n#define FACTOR 4\n");
    assert_eq!(compile(&sandbox, &line).0, Rung::Compiled);
}

/// Run this before trusting the device slice of another release of nvcc.
#[test]
#[ignore = "takes minutes"]
fn no_edit_of_device_code_goes_unseen() {
    let (source, edits) = include_str!("features.cu").split_once("\n\n//> ").unwrap();
    let sandbox = project();
    let mut failed = Vec::new();
    for flags in ["-dc", "-c"] {
        let line = nvcc(&format!(
            "-std=c++20 -arch=sm_90 --extended-lambda -w {flags}"
        ));
        sandbox.write("unit.cu", source);
        compile(&sandbox, &line);
        assert!(sandbox.path("unit.o").exists());
        sandbox.write("unit.cu", source.replace("return 7;", "return 8;"));
        assert_eq!(compile(&sandbox, &line), (Rung::Compiled, 1));
        for edit in edits.trim_end().split("\n//> ") {
            let (old, new) = edit.split_once(" => ").unwrap();
            assert_eq!(source.matches(old).count(), 1, "{edit}");
            sandbox.write(
                "unit.cu",
                source.replacen(old, &new.replace("\\n", "\n"), 1),
            );
            let outcome = catch_unwind(AssertUnwindSafe(|| compile(&sandbox, &line))).ok();
            eprintln!("{edit}: {outcome:?}");
            if outcome.is_none() || !sandbox.path("unit.o").exists() {
                failed.push((flags, edit));
            }
        }
    }
    assert_eq!(failed, []);
}
