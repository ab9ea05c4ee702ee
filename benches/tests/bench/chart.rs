use std::fs;
use std::path::Path;

use tempfile::{TempDir, tempdir};

use crate::bench;

const PAGE: &str = "docs/benchmarks.md";
const CHART: &str = "docs/images/figures.svg";
const HIT: &str = "Hit, small C file";

fn checkout() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// The committed files, with other cells for one row of the page.
fn with_cells(cells: &str) -> TempDir {
    let copy = tempdir().unwrap();
    fs::create_dir_all(copy.path().join("docs/images")).unwrap();
    for name in ["README.md", CHART] {
        fs::copy(checkout().join(name), copy.path().join(name)).unwrap();
    }
    let page = fs::read_to_string(checkout().join(PAGE)).unwrap();
    let table = format!("| Case | recut | ccache | sccache |\n|-|-|-|-|\n| {HIT} | {cells} |");
    let page = page.replace(HIT, "Another");
    let page = format!("{page}\n## Beside ccache and sccache\n\n{table}\n");
    fs::write(copy.path().join(PAGE), page).unwrap();
    copy
}

#[test]
fn the_readme_and_its_chart_agree_with_the_benchmarks_page() {
    bench(checkout(), &["chart", "--check"]).passes();
}

#[test]
fn a_changed_figure_is_noticed_and_carried_over() {
    let copy = with_cells("750 ms | 1.5 s | 3 s");
    let check = || bench(copy.path(), &["chart", "--check"]);
    check().fails().says("README.md disagrees");

    bench(copy.path(), &["chart"]).passes();
    check().passes();
    let read = |name| fs::read_to_string(copy.path().join(name)).unwrap();
    assert!(read("README.md").contains("| 750 ms "));
    // A quarter of the longest bar.
    assert!(read(CHART).contains(r#"width="37.5""#));

    fs::copy(checkout().join(CHART), copy.path().join(CHART)).unwrap();
    check().fails().says("figures.svg disagrees");
}

#[test]
fn a_missing_or_unreadable_figure_is_named() {
    for (cells, expected) in [
        ("| 1 s | 1 s", "no figure in column \"recut\""),
        ("quick | 1 s | 1 s", "\"quick\" is no figure"),
    ] {
        let run = bench(with_cells(cells).path(), &["chart"]);
        run.fails().says(expected).says(HIT);
    }
}
