//! Each kind of server in health and in every sickness. One test each, as a start takes seconds.

use recut_tests::Rung::{Compiled, Direct, Slice};
use recut_tests::{Sandbox, process};

use super::{PATIENT, build, compile, count, edit_header, machine, status};
use recut_tests::servers::{PASSWORD, Product, Server};

/// Entries of this size are pieces of the large unit.
const LARGE: u64 = 100_000;

#[test]
fn redis() {
    in_health_and_sickness(Server::start(Product::Redis));
}

#[test]
fn nginx() {
    in_health_and_sickness(Server::start(Product::Nginx));
}

#[test]
fn seaweedfs() {
    in_health_and_sickness(Server::start(Product::SeaweedFs));
}

fn in_health_and_sickness(mut server: Server) {
    let url = server.url() + PATIENT;
    sharing(&url);
    damaged_entries(&server, &url);
    wrong_password(&url);

    server.answer_with_errors(true);
    let sandbox = doing_without(&url, 2);
    server.answer_with_errors(false);
    catching_up(&sandbox, &url, 2);

    server.freeze(true);
    let sandbox = doing_without(&server.url(), 3);
    server.freeze(false);
    catching_up(&sandbox, &url, 3);

    // With connections open, and then without.
    server.kill();
    edit_header(&sandbox, "VALUE 1", "VALUE 4");
    assert_eq!(build(&sandbox), [Compiled; 2]);
    assert!(status(&sandbox)["set_aside"].is_string());
    let sandbox = doing_without(&server.url(), 4);
    let waited = process::run(sandbox.recut().arg("wait"));
    assert!(process::text(&waited.stderr).contains("Uploads are left (2)"));
}

/// Its object takes more than one piece, compressed or not.
fn with_large_unit(url: &str) -> Sandbox {
    let (sandbox, mut noise) = (machine(url), vec![0; 1_800_000]);
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    noise.iter_mut().for_each(|it| *it = b'_' + *it % 28);
    sandbox.write(
        "large.c",
        [b"char large[] = \"", &noise[..], b"\";\n"].concat(),
    );
    sandbox
}

fn sharing(url: &str) {
    let (first, second) = (with_large_unit(url), with_large_unit(url));
    for (sandbox, rung) in [(&first, Compiled), (&second, Direct)] {
        assert_eq!(build(sandbox), [rung; 2]);
        assert_eq!(compile(sandbox, "large.c"), rung);
    }
    assert_eq!((count(&first, "misses"), count(&first, "writes")), (3, 3));
    assert_eq!((count(&second, "hits"), count(&second, "writes")), (3, 0));

    let third = machine(url);
    edit_header(&third, "#define VALUE", "#define OTHER\n#define VALUE");
    assert_eq!(build(&third), [Slice; 2]);
}

fn damaged_entries(server: &Server, url: &str) {
    for smallest in [LARGE, 0] {
        server.damage(smallest);
        let (finder, next) = (with_large_unit(url), with_large_unit(url));
        assert_eq!(compile(&finder, "large.c"), Compiled);
        assert!(count(&finder, "read_errors") > 0);
        assert!(status(&finder)["set_aside"].is_null());
        assert_eq!(compile(&next, "large.c"), Direct);
    }
}

fn wrong_password(url: &str) {
    let mut sandbox = machine(&url.replace(PASSWORD, "hunter3").replace(PATIENT, ""));
    sandbox.set("AWS_SECRET_ACCESS_KEY", "hunter3");
    assert_eq!(compile(&sandbox, "a.c"), Compiled);
    let said = sandbox.ask(&["status"]);
    assert!(said.contains("set aside because"), "{said}");
    let log = std::fs::read_to_string(sandbox.runtime().log()).unwrap();
    assert!(log.contains("failed because") && !(log + &said).contains("hunter"));
}

/// Only the first request asks, under its two keys.
fn doing_without(url: &str, value: u32) -> Sandbox {
    let sandbox = machine(url);
    edit_header(&sandbox, "VALUE 1", &format!("VALUE {value}"));
    assert_eq!(build(&sandbox), [Compiled; 2]);
    assert_eq!(build(&sandbox), [Direct; 2]);
    let failures = count(&sandbox, "timeouts") + count(&sandbox, "read_errors");
    assert!((1..=2).contains(&failures), "{failures}");
    let status = status(&sandbox);
    assert!(status["set_aside"].is_string(), "{status}");
    assert_eq!(status["uploads_left"], 2);
    sandbox
}

fn catching_up(sandbox: &Sandbox, url: &str, value: u32) {
    process::wait_until("the uploads are made", || {
        sandbox.ask(&["wait"]);
        status(sandbox)["uploads_left"] == 0
    });
    let other = machine(url);
    edit_header(&other, "VALUE 1", &format!("VALUE {value}"));
    assert_eq!(build(&other), [Direct; 2], "{}", status(sandbox));
}

#[test]
fn a_certificate_has_to_be_trusted() {
    let server = Server::start(Product::NginxWithTls);
    let url = server.url() + PATIENT;
    for rung in [Compiled, Direct] {
        let mut sandbox = machine(&url);
        sandbox.set("SSL_CERT_FILE", server.path("cert.pem"));
        assert_eq!(compile(&sandbox, "a.c"), rung);
    }
    let doubter = machine(&url);
    assert_eq!(compile(&doubter, "a.c"), Compiled);
    let why = status(&doubter)["set_aside"].to_string();
    assert!(why.contains("certificate"), "{why}");
}

#[test]
fn a_server_that_refuses_writes_is_still_read() {
    let server = Server::start(Product::Redis);
    let url = format!(
        "redis+unix://{PASSWORD}@localhost{}",
        server.path("socket").display()
    );
    let url = url + "?db=1" + PATIENT;
    assert_eq!(compile(&machine(&url), "a.c"), Compiled);
    server.redis_cli(&["acl", "setuser", "default", "-set"]);
    let sandbox = machine(&url);
    assert_eq!(compile(&sandbox, "b.c"), Compiled);
    assert_eq!(compile(&sandbox, "a.c"), Direct);
    assert_eq!(count(&sandbox, "write_errors"), 1);
    assert!(sandbox.ask(&["status"]).contains("the last upload failed"));
}

#[test]
fn redis_is_reached_by_an_ipv6_address() {
    let server = Server::start(Product::Redis);
    let url = server.url().replace("127.0.0.1", "[::1]") + PATIENT;
    assert!(url.contains("@[::1]:"), "{url}");
    assert_eq!(compile(&machine(&url), "a.c"), Compiled);
    assert_eq!(compile(&machine(&url), "a.c"), Direct);
}
