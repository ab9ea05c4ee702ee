//! `recut report`, as a real browser shows it.

use recut_tests::{Sandbox, process};
use serde_json::{Value, json};

use super::{HOSTILE, HOSTILE_SHOWN, assert_mentions};
use crate::project;

/// Lays the report out in a frame, and prints what came of it.
const INSPECTOR: &str = r#"<script>
function inspect(page) {
  const all = selector => [...page.querySelectorAll(selector)];
  const rows = heading => heading.nextElementSibling.querySelectorAll("tbody code");
  const found = {
    foreign: all("img, script, [src], [href], [onerror]").length,
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    bars: all("rect").filter(bar => bar.getBBox().width > 0).map(bar => bar.classList[0]).sort(),
    colours: new Set(all("rect").map(bar => getComputedStyle(bar).fill)).size,
    tooltips: all("rect").map(bar => bar.textContent).join("\n"),
  };
  for (const heading of all("h2")) {
    found[heading.innerText] = [...rows(heading)].map(name => name.innerText).sort();
  }
  const bytes = new TextEncoder().encode(JSON.stringify(found));
  document.body.textContent = `found:${JSON.stringify([...bytes])}:found`;
}
</script><iframe src="recut-report.html" width="900" onload="inspect(this.contentDocument)"></iframe>"#;

fn in_browser(sandbox: &Sandbox) -> Value {
    sandbox.write("inspector.html", INSPECTOR);
    let mut browser = sandbox.command("chromium");
    browser.args([
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--user-data-dir=../browser",
        "--allow-file-access-from-files",
        "--dump-dom",
    ]);
    // Its own sandbox refuses to start as root.
    if recut_system::user_id() == 0 {
        browser.arg("--no-sandbox");
    }
    let page = process::succeed(browser.arg(sandbox.path("inspector.html")));
    let found = page.split_once("<body>found:").expect(&page).1;
    let bytes: Vec<u8> = serde_json::from_str(found.split_once(":found").unwrap().0).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
fn a_ninja_build_shows_with_its_rungs_causes_and_link_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let name = HOSTILE.replace(' ', "$ ");
    let manifest = format!(
        "rule cc\n  command = recut gcc -Wno-bidi-chars -c $in -o $out\nrule link\n  command = gcc $in -o $out\n\
         build user.o: cc {name}.c\nbuild idle.o: cc idle.c\nbuild spare.o: cc spare.c\n\
         build apart.o: cc apart.c\nbuild {name}: link user.o idle.o spare.o apart.o\n"
    );
    sandbox.write("build.ninja", manifest);
    let header = format!("{HOSTILE}.h");
    let include = format!("#include \"{header}\"\n");
    let main = format!("{include}int main(void) {{ return answer(); }}\n");
    sandbox.write(format!("{HOSTILE}.c"), main);
    sandbox.write("idle.c", format!("{include}int idle;\n"));
    sandbox.write("spare.c", format!("{include}int spare;\n"));
    sandbox.write("apart.c", "int apart;\n");
    for answer in [1, 2] {
        let function = format!("static inline int answer(void) {{ return {answer}; }}\n");
        sandbox.write(&header, function);
        sandbox.shell("rm -f *.o; ninja -j1");
    }
    assert_mentions(&sandbox.ask(&["report"]), &["recut-report.html"]);

    let page = in_browser(&sandbox);
    assert_eq!(page["foreign"], 0, "{page:#}");
    assert_eq!(page["overflows"], false);
    let mut bars = page["bars"].as_array().unwrap().clone();
    assert_eq!(bars.len(), 5, "{page:#}");
    bars.dedup();
    assert_eq!(bars, ["compiled", "direct", "link", "slice"], "{page:#}");
    assert_eq!(page["colours"], 4);
    let source = format!("{HOSTILE_SHOWN}.c");
    assert_mentions(page["tooltips"].as_str().unwrap(), &[&source]);
    let sources = json!([source, "apart.c", "idle.c", "spare.c"]);
    assert_eq!(page["Slowest units"], sources);
    assert_eq!(page["Linking"], json!([HOSTILE_SHOWN]));
    assert_eq!(
        page["Costliest headers"],
        json!([format!("{HOSTILE_SHOWN}.h")])
    );
    let declaration = page["Costliest declarations"][0].as_str().unwrap();
    assert_mentions(declaration, &["`answer` changed", "<img src=x"]);
}

#[test]
fn without_a_build_there_is_no_page_and_without_ninja_no_link() {
    let sandbox = project::new();
    let output = process::run(sandbox.recut().arg("report"));
    assert_eq!(output.status.code(), Some(1));
    assert_mentions(&process::text(&output.stderr), &["no build"]);

    project::warm(&sandbox);
    sandbox.ask(&["stop"]);
    let page = sandbox.ask(&["report", "-o", "-"]);
    assert_mentions(&page, &["unit.c: direct", "Link times come from Ninja"]);
    assert!(!sandbox.path("recut-report.html").exists());
}
