//! What real callers of ccache and sccache rely on, one test for each.

use std::path::Path;

use recut_tests::{find_program, tool};

use super::builds::{builds_from_the_cache, write_cmake_project};
use super::{Shimmed, assert_mentions, field};

#[test]
fn cmake_takes_the_launcher_from_a_variable_or_the_environment() {
    let shimmed = Shimmed::new();
    write_cmake_project(&shimmed, "");
    shimmed.sh("cmake -G Ninja -B build -DCMAKE_C_COMPILER_LAUNCHER=ccache");
    shimmed.take_counts();
    shimmed.sh("ninja -C build");
    assert_eq!(shimmed.take_counts(), (0, 2));
    shimmed.sh("rm -r build; CMAKE_C_COMPILER_LAUNCHER=sccache cmake -G Ninja -B build");
    shimmed.take_counts();
    shimmed.sh("ninja -C build; build/program");
    assert_eq!(shimmed.take_counts(), (2, 0));
}

#[test]
fn pytorchs_setup_py_finds_ccache_and_forwards_a_launcher() {
    let shimmed = Shimmed::new();
    let find_launcher = "
        if(NOT CMAKE_C_COMPILER_LAUNCHER)
          find_program(CACHE_PROGRAM NAMES ccache sccache REQUIRED)
          set(CMAKE_C_COMPILER_LAUNCHER ${CACHE_PROGRAM})
        endif()";
    write_cmake_project(&shimmed, find_launcher);
    shimmed.write(
        "setup.py",
        "import os, subprocess\n\
         defined = [f'-D{k}={v}' for k, v in os.environ.items() if k.startswith('CMAKE_')]\n\
         subprocess.check_call(['cmake', '-GNinja', '-Bbuild', *defined], env={\n\
             k: v for k, v in os.environ.items() if not k.startswith('CMAKE_')})\n\
         subprocess.check_call(['cmake', '--build', 'build'])\n",
    );
    let said = shimmed.sh("ccache -M 25Gi; ccache -F 0");
    assert_eq!(
        said,
        "Set cache size limit to 25.0 GiB\nUnset cache file limit\n"
    );
    shimmed
        .sh("/usr/bin/python3 setup.py; grep -r shims/ccache build --include=*.ninja; rm -r build");
    shimmed.sh("CMAKE_C_COMPILER_LAUNCHER=recut /usr/bin/python3 setup.py");
    shimmed.sh("! grep -r shims/ccache build --include=*.ninja && build/program");
    let counters = shimmed.json("ccache --print-stats --format=json");
    assert_eq!(counters["max_cache_size_kibibyte"], 25 << 20);
    assert_eq!(shimmed.take_counts(), (2, 2));
}

/// A script that calls the compiler through sccache, unless sccache has called it.
fn write_stub(shimmed: &Shimmed, compiler: &Path) {
    let stub = format!(
        "if [ $(cat /proc/$PPID/comm) != sccache ]; then exec sccache {0} \"$@\"; fi\n\
         exec {0} \"$@\"",
        compiler.display()
    );
    shimmed.script(
        Path::new("stubs").join(compiler.file_name().unwrap()),
        &stub,
    );
}

#[test]
fn pytorchs_ci_has_nvcc_call_its_host_compiler_through_a_stub() {
    let shimmed = Shimmed::new();
    write_stub(&shimmed, &find_program("gcc"));
    write_stub(&shimmed, &tool("nvcc"));
    shimmed.write("kernel.cu", "__global__ void kernel(int *p) { *p = 1; }\n");
    let build = "PATH=$PWD/stubs:$PATH nvcc -arch=sm_80 -ccbin $PWD/stubs/gcc -c kernel.cu";
    shimmed.sh(&format!(
        "{build}; mv kernel.o first.o; {build}; cmp kernel.o first.o"
    ));
    let stats = shimmed.json("sccache -s --stats-format json")["stats"].take();
    assert_eq!(stats["compile_requests"], 2);
    assert_eq!(stats["cache_hits"]["counts"]["CUDA"], 1, "{stats}");
}

#[test]
fn pytorchs_ci_restarts_the_server_and_calls_through_stubs() {
    let shimmed = Shimmed::new();
    write_stub(&shimmed, &find_program("gcc"));
    shimmed.sh("sccache --stop-server >/dev/null || true
         SCCACHE_ERROR_LOG=~/errors SCCACHE_IDLE_TIMEOUT=0 sccache --start-server
         sccache --zero-stats");
    let build = "export PATH=$PWD/stubs:$PATH SCCACHE_IGNORE_SERVER_IO_ERROR=1;";
    for call in ["gcc", "gcc", "sccache gcc", "sccache gcc"] {
        assert_eq!(
            shimmed.complaint(&format!("{build} {call} -c unit.c"), 0),
            ""
        );
        shimmed.assert_plain_object();
    }
    // The stub is entered again here, as the launcher has become it.
    shimmed.sh(&format!("{build} sccache gcc -E unit.c | grep 'value = 1'"));
    let text = shimmed.sh("sccache --show-stats");
    assert_eq!(field(&text, "Compile requests "), "5");
    assert_eq!(field(&text, "Cache hits (C/C++)"), "2");
    let report = shimmed.json("sccache --show-stats --stats-format json");
    assert_eq!(report["stats"]["requests_not_compile"], 1);
    assert_eq!(shimmed.sh("cat ~/errors"), "");
    assert_eq!(
        field(&shimmed.sh("sccache --stop-server"), "Cache misses "),
        "2"
    );
    assert!(shimmed.daemon().is_none());
}

#[test]
fn mxnet_overrides_the_launcher_and_shares_a_folder_between_containers() {
    let mut shimmed = Shimmed::as_guest();
    let take_over = "
        option(USE_CCACHE \"\" ON)
        find_program(CCACHE_PROGRAM ccache)
        if(USE_CCACHE AND CCACHE_PROGRAM)
          set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
        endif()";
    write_cmake_project(&shimmed, take_over);
    let variables = "export CCACHE_DIR=$ROOT/theirs CCACHE_MAXSIZE=500G \
                     CCACHE_TEMPDIR=$ROOT/tmp/ccache CCACHE_LOGFILE=$ROOT/log;";
    shimmed.sh(&format!(
        "{variables} cmake -B build -DCMAKE_C_COMPILER_LAUNCHER=false"
    ));
    let build = format!("{variables} make -C build clean all; build/program");
    shimmed.sh(&build);
    assert_eq!(shimmed.take_counts(), (0, 2));
    shimmed.isolate("true");
    shimmed.sh(&build);
    let log = shimmed.sh("grep -o 'Result: .*' ../log | uniq -c");
    assert_eq!(field(&log, "2"), "Result: cache_miss");
    assert_mentions(&log, &["2 Result: direct_cache_hit"]);
    assert_eq!(
        shimmed.sh(&format!("{variables} ccache -k max_size")),
        "500.0 GB\n"
    );

    shimmed.sh(&format!(
        "{variables} cmake -B build -DCCACHE_PROGRAM=$(command -v recut)"
    ));
    shimmed.sh(&build);
    assert_eq!(shimmed.take_counts(), (4, 0));
}

#[test]
fn meson_finds_either_link_and_disables_it_for_checks() {
    let shimmed = Shimmed::new();
    write_cmake_project(&shimmed, "");
    shimmed.write(
        "meson.build",
        "project('program', 'c')\n\
         assert(meson.get_compiler('c').has_header('stdio.h'))\n\
         executable('program', 'main.c', 'unit.c')\n",
    );
    shimmed.sh("meson setup build; grep 'command = .*sccache cc' build/build.ninja");
    builds_from_the_cache(
        &shimmed,
        "ninja -C build; build/program",
        "ninja -C build clean",
    );

    shimmed.sh("rm -r build ../shims/sccache; meson setup build");
    shimmed.sh("grep 'command = .*\\<ccache cc' build/build.ninja");
    shimmed.take_counts();
    shimmed.sh("ninja -C build; CCACHE_DISABLE=1 ccache cc -c unit.c");
    assert_eq!(shimmed.stats().0["bypass_reasons"]["disabled"], 1);
    assert_eq!(shimmed.take_counts(), (2, 0));
}

#[test]
fn ccache_action_configures_counts_and_archives_a_live_cache() {
    let shimmed = Shimmed::as_guest();
    shimmed.sh("ccache --set-config=cache_dir=\"$ROOT/theirs\"
         ccache --set-config=max_size='500M'; ccache --set-config=compression=true; ccache -z");
    let shown = shimmed.complaint("ccache -p >&2", 0);
    assert_mentions(&shown, &["ccache.conf) max_size = 500.0 MB", "/theirs\n"]);
    assert!(!shown.contains("recut:"), "{shown}");
    assert_mentions(&shimmed.sh("ccache --help"), &["--verbose"]);
    let version = shimmed.sh("ccache --version");
    let minor = field(&version, "ccache version 4.").parse::<u32>().unwrap();
    assert!(version.starts_with("ccache") && minor >= 10);
    assert_mentions(&version, &["recut"]);
    assert_eq!(field(&shimmed.sh("ccache -s -v"), "Files:"), "0");

    shimmed.sh("ccache gcc -c unit.c; ccache gcc -c unit.c
         ccache gcc -c unit.c -DUNUSED");
    let counters = shimmed.json("ccache --print-stats --format=json");
    let count = |name: &str| counters[name].as_u64().unwrap();
    assert_eq!(
        ["direct_cache_hit", "preprocessed_cache_hit", "cache_miss"].map(count),
        [1; 3]
    );
    let files = shimmed.sh("find ../theirs/recut/store -type f | wc -l");
    assert_eq!(field(&shimmed.sh("ccache -s -v"), "Files:"), files.trim());
    assert_mentions(&shimmed.sh("ccache --evict-older-than 30d"), &["files: 0"]);

    shimmed.sh("tar -C .. -cf saved.tar theirs");
    shimmed.ask(&["stop"]);
    shimmed.sh(
        "rm -r ../theirs unit.o; tar -C .. -xf saved.tar; ccache -z; ccache gcc -c unit.c -DUNUSED",
    );
    assert_eq!(shimmed.take_counts(), (1, 0));
    shimmed.assert_plain_object();
}

#[test]
fn ccache_action_gives_sccache_its_folder_only_once() {
    let mut shimmed = Shimmed::as_guest();
    shimmed.sh(
        "SCCACHE_IDLE_TIMEOUT=0 SCCACHE_DIR=../theirs SCCACHE_CACHE_SIZE=500M \
                sccache --start-server",
    );
    shimmed.sh("sccache gcc -c unit.c; cd include; sccache gcc -c ../unit.c; cd ..");
    shimmed.sh("sccache gcc -c unit.c");
    let text = shimmed.sh("sccache -s");
    assert_eq!(field(&text, "Max cache size"), "500 MiB");
    assert!(!field(&text, "Cache size").starts_with("0 "), "{text}");
    assert_eq!(shimmed.stats().requests(), 3);
    shimmed.sh("sccache --stop-server; test ! -e ~/.cache");
    assert!(shimmed.daemon().is_none());
    std::fs::remove_dir_all(shimmed.runtime().path()).unwrap();

    let usual = shimmed.root().join("home/.cache/recut");
    shimmed.set("RECUT_DIR", usual);
    shimmed.sh("sccache gcc -c unit.c");
    assert_eq!(shimmed.take_counts(), (0, 1));
}

#[test]
fn sccache_action_finds_every_field() {
    let shimmed = Shimmed::new();
    let fields = |script: &str| {
        let stats = shimmed.json(script)["stats"].take();
        for name in ["cache_hits", "cache_misses", "cache_errors"] {
            assert!(stats[name]["counts"].is_object(), "{name} in {stats}");
        }
        for name in [
            "cache_write_duration",
            "cache_read_hit_duration",
            "compiler_write_duration",
        ] {
            assert!(stats[name]["secs"].is_u64() && stats[name]["nanos"].is_u64());
        }
        let names = [
            "compile_requests",
            "requests_executed",
            "cache_writes",
            "cache_write_errors",
        ];
        (names.map(|name| stats[name].as_u64().unwrap()), stats)
    };
    let show = "sccache --show-stats --stats-format=json";
    assert_eq!(fields(show).0, [0; 4]);
    shimmed.sh("sccache gcc -c unit.c; sccache gcc -c unit.c; sccache gcc -E unit.c");
    let (totals, stats) = fields(show);
    assert_eq!(totals, [3, 2, 1, 0]);
    assert_eq!(stats["cache_hits"]["counts"]["C/C++"], 1);
    assert_eq!(stats["cache_misses"]["counts"]["C/C++"], 1);
}
