//! What travels, and when.

use std::fs;

use recut_tests::Rung::{Compiled, Direct, Slice};
use recut_tests::{Sandbox, Tolerance, process, tool};

use super::{
    PATIENT, build, compile, count, edit_header, files_in, machine, shared_folder, status,
};
use recut_tests::servers::{Product, Server};

#[test]
fn a_header_that_differs_in_unused_code_hits_after_one_check_here() {
    let (_folder, url) = shared_folder();
    build(&machine(&url));
    let teammate = machine(&url);
    edit_header(&teammate, "return 1;", "return 2;");
    assert_eq!(build(&teammate), [Compiled, Slice]);
    assert_eq!(teammate.stats().counter("checking"), 1);
    assert_eq!(
        (count(&teammate, "hits"), count(&teammate, "writes")),
        (1, 1)
    );

    let breaker = machine(&url);
    edit_header(&breaker, "return 1;", "return missing;");
    assert_eq!(build(&breaker), [Compiled; 2]);
    assert!(!breaker.path("b.o").exists());
}

#[test]
fn a_remote_baseline_is_used_where_the_local_one_is_out_of_date() {
    let (_folder, url) = shared_folder();
    let (upstream, developer) = (machine(&url), machine(&url));
    build(&developer);
    edit_header(&upstream, "VALUE 1", "VALUE 2");
    assert_eq!(build(&upstream), [Compiled; 2]);
    edit_header(&developer, "VALUE 1", "VALUE 2\n#define MINE");
    assert_eq!(build(&developer), [Slice; 2]);
}

#[test]
fn only_plain_compiles_are_uploaded() {
    let (folder, url) = shared_folder();
    let mut sandbox = machine(&url);
    sandbox.set("RECUT_PREPARE", "1");
    sandbox.set("RECUT_PREPARE_ABOVE", "0");
    let source = |value| {
        let other = "int other(void) { return 0; }\n";
        format!("#include <stdio.h>\n{other}int edited(void) {{ return {value}; }}\n")
    };
    let run = |sandbox: &Sandbox, text: String| {
        sandbox.write("a.c", text);
        sandbox.shell("recut gcc -g -c a.c; recut wait");
    };
    run(&sandbox, source(0));
    run(&sandbox, format!("\n{}", source(0)));
    (1..4).for_each(|value| run(&sandbox, source(value)));
    sandbox.set("RECUT_MODE", "splice");
    (4..7).for_each(|value| run(&sandbox, source(value)));
    let stats = sandbox.stats();
    for shortcut in ["slice", "precompiled", "spliced"] {
        assert!(stats.counter(shortcut) > 0, "{}", stats.0);
    }
    let plain = stats.counter("compiled") - stats.counter("precompiled");
    assert_eq!(count(&sandbox, "writes"), plain);
    assert!(!files_in(folder.path()).is_empty());
}

#[test]
fn without_slices_no_source_text_leaves_the_machine() {
    let holds_text = |attribute: &str| {
        let (folder, url) = shared_folder();
        build(&machine(&(url.clone() + attribute)));
        assert_eq!(build(&machine(&url)), [Direct; 2]);
        let texts = files_in(folder.path()).into_iter().map(fs::read);
        let mut texts = texts.map(|bytes| process::text(&bytes.unwrap()));
        texts.any(|text| text.contains("return VALUE"))
    };
    assert!(holds_text("") && !holds_text("|slices=false"));
}

#[test]
fn one_hit_fetches_the_rest_of_a_build_in_another_checkout() {
    let (folder, url) = shared_folder();
    let configured = |place: &str| {
        let mut sandbox = machine(&url);
        sandbox.set("RECUT_BASE_DIR", sandbox.work());
        sandbox.shell(&format!(
            "mkdir -p {place}/lib; mv a.c include {place}; mv b.c {place}/lib"
        ));
        sandbox.enter(place);
        sandbox.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.16)\nproject(p C)\ninclude_directories(include)\n\
             add_library(a a.c)\nadd_subdirectory(lib)\n",
        );
        sandbox.write("lib/CMakeLists.txt", "add_library(b b.c)\n");
        // Under make, each library has a working folder of its own.
        sandbox
            .shell("cmake -B build -DCMAKE_C_COMPILER_LAUNCHER=recut -DCMAKE_C_COMPILER_WORKS=1");
        sandbox
    };
    let (first, second) = (configured("one"), configured("deep/two"));
    first.shell("make -C build; recut stop");
    second.shell("make -C build b; recut wait");
    fs::remove_dir_all(folder.path().join("recut-v1")).unwrap();
    second.shell("make -C build");
    let stats = second.stats();
    assert_eq!((stats.count(Direct), stats.requests()), (2, 2));
    let object = "build/CMakeFiles/a.dir/a.c.o";
    assert_eq!(first.read(object), second.read(object));
}

#[test]
fn work_ahead_fetches_before_it_compiles_and_uploads_what_it_had_to() {
    let (_folder, url) = shared_folder();
    let (upstream, mut developer) = (machine(&url), machine(&url));
    developer.set("RECUT_AHEAD", "1");
    build(&developer);
    edit_header(&upstream, "VALUE 1", "VALUE 2");
    assert_eq!(compile(&upstream, "a.c"), Compiled);
    edit_header(&developer, "VALUE 1", "VALUE 2");
    // The caller of `wait` need not know the remote.
    developer.shell("unset RECUT_REMOTE_STORAGE; recut wait");
    assert_eq!(developer.stats().counter("ahead"), 1);
    developer.unset("RECUT_REMOTE_STORAGE");
    assert_eq!(build(&developer), [Direct; 2]);
    assert_eq!(compile(&upstream, "b.c"), Direct);
}

#[test]
fn remotes_are_asked_in_order_and_written_unless_read_only() {
    let ((near, near_url), (far, far_url)) = (shared_folder(), shared_folder());
    compile(&machine(&far_url), "a.c");
    let stored = files_in(far.path());
    let both = format!("{near_url} {far_url} read-only");
    assert_eq!(build(&machine(&both)), [Direct, Compiled]);
    assert_eq!(files_in(far.path()), stored);

    let mut sandbox = machine(&both);
    compile(&machine(&far_url), "b.c");
    assert_eq!(compile(&sandbox, "b.c"), Direct);
    assert!(
        sandbox
            .ask(&["why", "b.c"])
            .contains(near.path().to_str().unwrap())
    );
    // The daemon knows both by now, and this caller has neither.
    sandbox.unset("RECUT_REMOTE_STORAGE");
    assert_eq!(compile(&sandbox, "a.c"), Compiled);
    assert_eq!(count(&sandbox, "writes"), 0);
}

#[test]
fn no_compile_waits_for_an_upload_and_stop_waits_for_all() {
    let server = Server::start(Product::Nginx);
    let url = server.url() + "|data-timeout=1h";
    let sandbox = machine(&url);
    server.freeze(true);
    sandbox.shell("for unit in a.c b.c; do RECUT_RECACHE=1 recut gcc -Iinclude -c $unit; done");
    assert_eq!(status(&sandbox)["uploads_left"], 2);
    let stop = process::start(sandbox.recut().arg("stop"));
    server.freeze(false);
    assert!(process::finish(stop).status.success());
    let other = machine(&(server.url() + PATIENT));
    for unit in ["a.c", "b.c"] {
        assert_eq!(other.compile(&["gcc", "-Iinclude", "-c", unit]), Direct);
    }
}

#[test]
fn nvccs_steps_travel() {
    let (_folder, url) = shared_folder();
    let (sandbox, nvcc) = (machine(&url), tool("nvcc"));
    let call = [nvcc.to_str().unwrap(), "-arch=sm_75", "-c", "unit.cu"];
    let tolerance = Tolerance {
        equivalent: true,
        ..Tolerance::default()
    };
    let write = |host| {
        let kernel = "__global__ void kernel(int *p) { *p = 1; }";
        sandbox.write(
            "unit.cu",
            format!("{kernel}\nint host() {{ return {host}; }}\n"),
        );
    };
    write(1);
    process::succeed(sandbox.recut().args(call));
    sandbox.shell("recut wait; recut clear");
    write(2);
    sandbox.compare(&call, &tolerance, process::run).unwrap();
    let why = sandbox.ask(&["why", "unit.cu"]);
    assert!(why.contains("reused for 1 of 1"), "{why}");
}
