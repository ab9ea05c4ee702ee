//! Setting it up as ccache and sccache are, and keeping credentials to itself.

use recut_tests::{Sandbox, process, tool};
use serde_json::Value;

use super::{PATIENT, count, machine};
use recut_tests::servers::{PASSWORD, Product, Server};

fn shimmed() -> Sandbox {
    let mut sandbox = machine("");
    sandbox.ask(&["shims", "../shims"]);
    let (root, path) = (sandbox.root().to_owned(), sandbox.variable("PATH").unwrap());
    sandbox.set(
        "PATH",
        format!("{}/shims:{}", root.display(), path.display()),
    );
    sandbox.set("CCACHE_CONFIGPATH", root.join("ccache.conf"));
    sandbox
}

fn json(sandbox: &Sandbox, script: &str) -> Value {
    serde_json::from_str(&sandbox.shell(script)).unwrap()
}

#[test]
fn ccaches_and_sccaches_settings_reach_one_server_beside_the_real_ccache() {
    let server = Server::start(Product::Redis);
    let (address, compile) = (server.address(), "gcc -Iinclude -c a.c");
    let real = machine("");
    let real_ccache = format!(
        "export CCACHE_REMOTE_STORAGE='{}|connect-timeout=60000' CCACHE_DIR=$PWD/local; rm -rf local
         {ccache} {compile}; {ccache} --print-stats --format=json",
        server.url(),
        ccache = tool("ccache").display()
    );
    json(&real, &real_ccache);
    let theirs = server.redis_cli(&["keys", "*"]);

    let mut first = shimmed();
    first.set("WORD", PASSWORD);
    first.shell(&format!(
        "ccache -o 'remote_storage=redis://$WORD@{address}/1{PATIENT}'"
    ));
    let stats = json(
        &first,
        &format!("ccache {compile}; ccache --print-stats --format=json"),
    );
    assert_eq!(
        [
            &stats["remote_storage_miss"],
            &stats["remote_storage_write"]
        ],
        [1, 1]
    );
    for key in server.redis_cli(&["keys", "*"]).lines() {
        assert!(
            theirs.contains(key) || key.starts_with("recut-v1/"),
            "{key}"
        );
    }
    let stats = json(
        &first,
        &format!("ccache -Cz >&2; ccache {compile}; ccache --print-stats --format=json"),
    );
    assert_eq!(
        [&stats["remote_storage_hit"], &stats["local_storage_hit"]],
        [1, 0]
    );
    assert!(first.shell("ccache -s").contains("Remote storage:"));

    // Only the call that starts the server has the variables.
    let second = shimmed();
    second.shell(&format!(
        "SCCACHE_REDIS_ENDPOINT=tcp://{address} SCCACHE_REDIS_DB=1 SCCACHE_REDIS_PASSWORD={PASSWORD} \
         sccache --start-server; sccache {compile}"
    ));
    assert_eq!(count(&second, "hits"), 1);
    assert_eq!(json(&real, &real_ccache)["remote_storage_hit"], 1);
}

#[test]
fn credentials_are_shown_and_stored_nowhere() {
    let server = Server::start(Product::Nginx);
    let mut sandbox = shimmed();
    let url = format!(
        "{}|bearer-token={PASSWORD}|header=X={PASSWORD}",
        server.url()
    );
    for (name, value) in [
        ("CCACHE_REMOTE_STORAGE", url.as_str()),
        ("SCCACHE_WEBDAV_ENDPOINT", &server.url()),
        ("CCACHE_DEBUG", "1"),
        ("CCACHE_LOGFILE", "log"),
        ("RECUT_AHEAD", "1"),
        ("RECUT_LOG", "trace"),
    ] {
        sandbox.set(name, value);
    }
    sandbox.ask(&["stop"]);
    let said = sandbox.shell(&format!(
        "exec 2>&1; ccache gcc -Iinclude -c a.c; sccache --start-server
         sccache gcc -Iinclude -c b.c; echo '#define MORE' >>include/value.h; recut wait
         ccache -p; ccache -k remote_storage; ccache -svv; sccache -s; recut config
         recut status; recut status --json; recut why a.c; recut report -o report.html
         ! ccache -o \"remote_storage=$CCACHE_REMOTE_STORAGE\"
         ! recut -o \"remote_storage=$CCACHE_REMOTE_STORAGE\"
         ! RECUT_REMOTE_STORAGE='http://me:{PASSWORD}|x@127.0.0.1' recut config
         CCACHE_REMOTE_STORAGE='{url}|$UNSET' ccache -p || true
         for line in 'remote_storage = {url}' 'remote_storag = \"{url}\"'; do
             echo \"$line\" >wrong.toml; ! RECUT_CONFIG=wrong.toml recut config
         done; rm wrong.toml"
    ));
    assert!(!said.contains(PASSWORD), "{said}");
    for expected in [
        &server.address(),
        "password=(hidden)",
        "has not been written",
        "entry 1:",
    ] {
        assert!(said.contains(expected), "no `{expected}` in {said}");
    }
    assert!(count(&sandbox, "writes") > 0);
    let mut search = sandbox.command("grep");
    // Also as it is sent, in Base64.
    search.args([
        "-rl",
        "-D",
        "skip",
        "-e",
        PASSWORD,
        "-e",
        "YnVpbGRlcjpodW50ZXIy",
    ]);
    let found = process::run(search.arg(sandbox.root()).arg(sandbox.runtime().path()));
    assert_eq!(process::text(&found.stdout), "");
}
