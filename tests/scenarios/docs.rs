//! The manual holds together: its links lead somewhere, and it names what the program has.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use recut_tests::Sandbox;

#[derive(Default)]
struct Page {
    /// As GitHub derives them from the headings.
    anchors: Vec<String>,
    links: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let (mut page, mut text) = (Self::default(), String::new());
        for event in Parser::new_ext(&fs::read_to_string(path).unwrap(), Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Text(piece) | Event::Code(piece) => text += &piece,
                Event::End(TagEnd::Heading(_)) => {
                    text.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                    page.anchors.push(text.to_lowercase().replace(' ', "-"));
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                _ => {}
            }
        }
        page
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The pages of `docs` and `docs/internals`, the changelog, and the README of the checkout and of
/// each folder in it.
fn pages() -> BTreeMap<PathBuf, Page> {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let readmes = entries(root())
        .chain([root().into()])
        .map(|it| it.join("README.md"));
    let manual = entries(&root().join("docs"));
    let internals = entries(&root().join("docs/internals"));
    let paths = manual.chain(internals).chain(readmes);
    let paths = paths.chain([root().join("CHANGELOG.md")]);
    let paths = paths.filter(|path| path.is_file() && path.extension() == Some("md".as_ref()));
    paths
        .map(|path| (path.canonicalize().unwrap(), Page::read(&path)))
        .collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let pages = pages();
    let mut broken = Vec::new();
    for (path, page) in &pages {
        for link in page.links.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = match file {
                "" => Ok(path.clone()),
                file => path.with_file_name(file).canonicalize(),
            };
            let has_anchor = |page: &Page| page.anchors.iter().any(|it| it == anchor);
            if !target.is_ok_and(|it| anchor.is_empty() || pages.get(&it).is_some_and(has_anchor)) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let mut pages = pages();
    let readme = pages.remove(&root().join("README.md").canonicalize().unwrap());
    let links = readme.unwrap().links;
    pages.retain(|path, _| !links.iter().any(|link| path.ends_with(link)));
    assert!(pages.is_empty(), "{:#?}", pages.keys());
}

#[test]
fn the_reference_has_every_command_setting_and_counter() {
    let sandbox = Sandbox::new();
    let (help, config) = (sandbox.ask(&["--help"]), sandbox.ask(&["config"]));
    let commands = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = commands.map_while(|line| line.split_whitespace().next());
    let commands = commands
        .filter(|name| *name != "help")
        .map(|name| format!("`recut {name}"));
    let keys = config.lines().filter_map(|line| line.split_once(" = "));
    let keys = keys.map(|(key, _)| format!("| `{key}` |"));
    let stats = sandbox.stats();
    let counters = stats
        .0
        .as_object()
        .unwrap()
        .keys()
        .map(|name| format!("`{name}`"));

    let mut names: Vec<_> = commands.chain(keys).chain(counters).collect();
    assert!(names.len() > 50, "{names:?}");
    let reference = fs::read_to_string(root().join("docs/reference.md")).unwrap();
    names.retain(|name| !reference.contains(name));
    assert!(names.is_empty(), "{names:?}");
}
