//! The structure of the source: modules form no circles, crates share no source files, and only
//! `crates/system` calls the operating system.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ImplItem, Item, Lit, LitStr, Meta, UseTree};

/// Every crate in these folders is part of the product.
const PRODUCT: [&str; 3] = ["cli", "daemon", "crates"];
const FUZZ_CHECKS: &str = "fuzz/checks";
const SYSTEM_CRATE: &str = "crates/system";
const SYSTEM_LIBRARIES: [&[&str]; 9] = [
    &["inotify"],
    &["libc"],
    &["procfs"],
    &["rustix"],
    &["std", "os", "fd"],
    &["std", "os", "linux"],
    &["std", "os", "unix"],
    &["std", "os", "windows"],
    &["windows_sys"],
];
/// Ends the search in `use name;`, which seems to import itself.
const MOST_REEXPORTS: usize = 8;

#[test]
fn the_source_keeps_to_its_layers() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let findings = findings(repository);
    assert!(findings.is_empty(), "\n{}\n", findings.join("\n"));
}

#[test]
fn each_kind_of_fault_is_found_and_test_code_is_exempt() {
    let repository = tempfile::tempdir().unwrap();
    for (file, text) in [
        ("cli/Cargo.toml", ""),
        ("cli/src/main.rs", "mod a; mod b; mod c; pub use a::A;"),
        ("cli/src/a.rs", "use crate::{b::B}; pub struct A;"),
        ("cli/src/b.rs", "fn f() { dbg!(super::c::x::X); }"),
        ("cli/src/c/mod.rs", "mod x; mod y; mod z;"),
        ("cli/src/c/x.rs", "use crate::A; use super::y;"),
        ("cli/src/c/y.rs", "use super::{x, z}; use std::os::{fd};"),
        (
            "cli/src/c/z.rs",
            "#[cfg(test)] use {super::x, libc::c_int};",
        ),
        ("crates/system/Cargo.toml", ""),
        ("crates/system/src/lib.rs", "use libc::c_int;"),
        ("fuzz/checks/Cargo.toml", ""),
        ("fuzz/checks/own.rs", ""),
        (
            "fuzz/checks/lib.rs",
            r#"#[path = "../../cli/src/a.rs"] mod a; include!("own.rs"); include!(env!("X"));"#,
        ),
    ] {
        let path = repository.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    assert_eq!(
        findings(repository.path()),
        [
            "cli/src/c/y.rs: uses std::os::fd outside crates/system",
            "cli: modules import each other in a circle: a -> b -> c -> a",
            "fuzz/checks/lib.rs: includes source from a computed path",
            "fuzz/checks/lib.rs: takes ../../cli/src/a.rs from outside its crate",
        ]
    );
}

fn findings(repository: &Path) -> Vec<String> {
    let repository = &repository.canonicalize().unwrap();
    let files = PRODUCT.iter().flat_map(|it| files_in(&repository.join(it)));
    let manifests = files.filter(|file| file.ends_with("Cargo.toml"));
    let crates: Vec<PathBuf> = manifests.map(|it| it.parent().unwrap().into()).collect();
    assert!(!crates.is_empty());

    let mut findings = foreign_sources(&repository.join(FUZZ_CHECKS));
    for folder in &crates {
        findings.extend(foreign_sources(folder));
        let roots = ["src/lib.rs", "src/main.rs"].map(|root| folder.join(root));
        for root in roots.iter().filter(|root| root.exists()) {
            let modules = Modules::read(root);
            for circle in modules.circles() {
                let finding = format!("modules import each other in a circle: {circle}");
                findings.push((folder.clone(), finding));
            }
            if *folder != repository.join(SYSTEM_CRATE) {
                findings.extend(modules.system_calls());
            }
        }
    }
    let line = |(place, problem): Finding| {
        let place = place.strip_prefix(repository).unwrap();
        format!("{}: {problem}", place.display())
    };
    let lines: BTreeSet<_> = findings.into_iter().map(line).collect();
    lines.into_iter().collect()
}

/// A file or a crate's folder, and what is wrong there.
type Finding = (PathBuf, String);

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| match path.is_dir() {
            true => files_in(&path),
            false => vec![path],
        })
        .collect()
}

fn parse(file: &Path) -> syn::File {
    let text = fs::read_to_string(file).unwrap();
    syn::parse_file(&text).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// Each `#[path]` and `include!` in a crate, also in its tests, that may lead out of its folder.
fn foreign_sources(folder: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    let is_rust = |file: &PathBuf| file.extension().is_some_and(|it| it == "rs");
    for file in files_in(folder).into_iter().filter(is_rust) {
        let mut included = IncludedFiles::default();
        included.visit_file(&parse(&file));
        let is_inside = |name: &str| {
            let real = file.with_file_name(name).canonicalize();
            real.is_ok_and(|real| real.starts_with(folder))
        };
        for name in included.0 {
            let problem = match name {
                Some(name) if is_inside(&name) => continue,
                Some(name) => format!("takes {name} from outside its crate"),
                // A build script may have copied it from anywhere.
                None => "includes source from a computed path".to_owned(),
            };
            findings.push((file.clone(), problem));
        }
    }
    findings
}

/// `None` for a path that is not a literal.
#[derive(Default)]
struct IncludedFiles(Vec<Option<String>>);

impl Visit<'_> for IncludedFiles {
    fn visit_meta(&mut self, meta: &Meta) {
        match meta {
            Meta::NameValue(pair) if pair.path.is_ident("path") => {
                if let Expr::Lit(value) = &pair.value
                    && let Lit::Str(name) = &value.lit
                {
                    self.0.push(Some(name.value()));
                }
            }
            _ if meta.path().is_ident("cfg_attr") => {
                arguments(meta).iter().for_each(|it| self.visit_meta(it));
            }
            _ => {}
        }
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if call.path.is_ident("include") {
            let name = call.parse_body::<LitStr>();
            self.0.push(name.ok().map(|name| name.value()));
        }
    }
}

/// The `a` and `b` of `all(a, b)`.
fn arguments(meta: &Meta) -> Vec<Meta> {
    let parser = syn::punctuated::Punctuated::<Meta, syn::Token![,]>::parse_terminated;
    let list = meta
        .require_list()
        .and_then(|it| it.parse_args_with(parser));
    list.into_iter().flatten().collect()
}

fn is_only_for_tests(attributes: &[Attribute]) -> bool {
    fn needs_test(meta: &Meta) -> bool {
        let needs_all = meta.path().is_ident("cfg") || meta.path().is_ident("all");
        meta.path().is_ident("test") || needs_all && arguments(meta).iter().any(needs_test)
    }
    attributes.iter().any(|it| needs_test(&it.meta))
}

/// A path such as `crate::files::Tree`, split at its colons.
type Segments = Vec<String>;

/// One module, without its test code and its submodules.
#[derive(Default)]
struct Module {
    file: PathBuf,
    /// Every path that it imports or spells out.
    paths: Vec<Segments>,
    /// What each `use` calls its item.
    imports: BTreeMap<String, Segments>,
    /// The modules from which it imports `*`.
    globs: Vec<Segments>,
    defined: BTreeSet<String>,
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree) {
        let (original, name) = match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.add_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                let trees = group.items.iter();
                return trees.for_each(|tree| self.add_use(path.clone(), tree));
            }
            UseTree::Glob(_) => {
                self.globs.push(path.clone());
                return self.paths.push(path);
            }
            UseTree::Name(leaf) => (&leaf.ident, None),
            UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if original != "self" {
            path.push(original.to_string());
        }
        let name = name.or_else(|| path.last().cloned()).unwrap();
        self.imports.insert(name, path.clone());
        self.paths.push(path);
    }

    /// A lone word may be a variable, whatever it is called.
    fn add_path(&mut self, path: Segments) {
        if path.len() > 1 {
            self.paths.push(path);
        }
    }

    /// syn does not parse a macro's arguments, so this looks for words that are joined by `::`.
    fn add_paths_in(&mut self, tokens: TokenStream) {
        let (mut path, mut colons) = (Vec::new(), 0);
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            if colons != 2 || !matches!(token, TokenTree::Ident(_)) {
                self.add_path(std::mem::take(&mut path));
            }
            colons = 0;
            match token {
                TokenTree::Ident(word) => path.push(word.to_string()),
                TokenTree::Group(group) => self.add_paths_in(group.stream()),
                _ => {}
            }
        }
        self.add_path(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item(&mut self, item: &Item) {
        let (attributes, name): (&[Attribute], _) = match item {
            Item::Const(it) => (&it.attrs, Some(&it.ident)),
            Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            Item::Static(it) => (&it.attrs, Some(&it.ident)),
            Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            Item::Type(it) => (&it.attrs, Some(&it.ident)),
            Item::Impl(it) => (&it.attrs, None),
            Item::Use(it) => (&it.attrs, None),
            Item::Mod(_) => return,
            _ => (&[], None),
        };
        if !is_only_for_tests(attributes) {
            self.defined.extend(name.map(ToString::to_string));
            visit::visit_item(self, item);
        }
    }

    fn visit_impl_item(&mut self, item: &ImplItem) {
        if !matches!(item, ImplItem::Fn(method) if is_only_for_tests(&method.attrs)) {
            visit::visit_impl_item(self, item);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path.segments.iter();
        self.add_path(segments.map(|it| it.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_paths_in(call.tokens.clone());
    }

    /// `pub(in crate::files)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

/// A crate's modules, by their paths from its root.
#[derive(Default)]
struct Modules(BTreeMap<Segments, Module>);

/// For each module, the sibling modules that it or its submodules import.
type Graph = BTreeMap<String, BTreeSet<String>>;

impl Modules {
    fn read(root: &Path) -> Self {
        let mut modules = Self::default();
        modules.add(Vec::new(), root, root.parent().unwrap(), &parse(root).items);
        modules
    }

    /// `folder` holds the files of its submodules.
    fn add(&mut self, path: Segments, file: &Path, folder: &Path, items: &[Item]) {
        let module = self.0.entry(path.clone()).or_default();
        module.file = file.into();
        items.iter().for_each(|item| module.visit_item(item));
        for item in items {
            let Item::Mod(child) = item else { continue };
            if is_only_for_tests(&child.attrs) {
                continue;
            }
            let name = child.ident.to_string();
            let (folder, path) = (folder.join(&name), [&path[..], &[name]].concat());
            let files = [folder.with_extension("rs"), folder.join("mod.rs")];
            match (&child.content, files.iter().find(|file| file.exists())) {
                (Some((_, items)), _) => self.add(path, file, &folder, items),
                (None, Some(file)) => self.add(path, file, &folder, &parse(file).items),
                // It has a `#[path]`.
                (None, None) => {}
            }
        }
    }

    fn system_calls(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for module in self.0.values() {
            for library in SYSTEM_LIBRARIES {
                let is_in_library = |path: &Segments| {
                    (path.get(..library.len())).is_some_and(|start| start == library)
                };
                if module.paths.iter().any(is_in_library) {
                    let problem = format!("uses {} outside {SYSTEM_CRATE}", library.join("::"));
                    findings.push((module.file.clone(), problem));
                }
            }
        }
        findings
    }

    /// The last module that `path` itself names, as seen from the module `from`.
    fn last_named(&self, from: &[String], path: &[String]) -> Segments {
        let mut module = from.to_vec();
        for segment in path {
            match segment.as_str() {
                "crate" => module.clear(),
                "self" => {}
                "super" => drop(module.pop()),
                _ => {
                    module.push(segment.clone());
                    if !self.0.contains_key(&module) {
                        module.pop();
                        break;
                    }
                }
            }
        }
        module
    }

    /// The module that defines what `path` names in the module `from`, if it is one of this crate.
    /// Re-exports are followed, so `crate::Error` may lead to `error`.
    fn resolve(&self, from: &[String], path: &[String], depth: usize) -> Option<Segments> {
        let Some((first, rest)) = path.split_first() else {
            return Some(from.to_vec());
        };
        let (module, child) = (self.0.get(from)?, [from, &path[..1]].concat());
        let through = |imported: &[String], rest: &[String]| {
            self.resolve(from, &[imported, rest].concat(), depth + 1)
        };
        match first.as_str() {
            _ if depth > MOST_REEXPORTS => None,
            "crate" => self.resolve(&[], rest, depth),
            "self" => self.resolve(from, rest, depth),
            "super" => self.resolve(from.split_last()?.1, rest, depth),
            _ if self.0.contains_key(&child) => self.resolve(&child, rest, depth),
            _ if module.defined.contains(first) => Some(from.to_vec()),
            _ if module.imports.contains_key(first) => through(&module.imports[first], rest),
            _ => {
                // The path of a glob does not start with a name that the same glob brings in.
                let mut globs = module.globs.iter().filter(|glob| glob[0] != *first);
                globs.find_map(|glob| through(glob, path))
            }
        }
    }

    fn graph(&self) -> Graph {
        let mut graph = Graph::new();
        for (from, module) in &self.0 {
            let named = module.paths.iter().map(|path| self.last_named(from, path));
            let defining = (module.paths.iter()).filter_map(|path| self.resolve(from, path, 0));
            for to in named.chain(defining) {
                // Between a module and its own ancestor, there are no siblings.
                if let Some(fork) = from.iter().zip(&to).position(|(one, other)| one != other) {
                    let imported = graph.entry(from[..=fork].join("::")).or_default();
                    imported.insert(to[..=fork].join("::"));
                }
            }
        }
        graph
    }

    /// For each import that lies on a circle of three or more modules, the shortest such circle.
    fn circles(&self) -> BTreeSet<String> {
        let graph = self.graph();
        let mut circles = BTreeSet::new();
        for (from, imported) in &graph {
            for mut circle in imported.iter().filter_map(|to| way_back(&graph, to, from)) {
                let first = (0..circle.len()).min_by_key(|&at| circle[at]).unwrap();
                circle.rotate_left(first);
                circle.push(circle[0]);
                circles.insert(circle.join(" -> "));
            }
        }
        circles
    }
}

/// The shortest chain of imports from `start` to `end` that has another module between them.
fn way_back<'a>(graph: &'a Graph, start: &'a str, end: &str) -> Option<Vec<&'a str>> {
    let (mut chains, mut seen) = (VecDeque::from([vec![start]]), BTreeSet::from([start]));
    while let Some(chain) = chains.pop_front() {
        for next in graph.get(*chain.last()?).into_iter().flatten() {
            let longer = [&chain[..], &[next.as_str()]].concat();
            if next == end && chain.len() > 1 {
                return Some(longer);
            } else if next != end && seen.insert(next) {
                chains.push_back(longer);
            }
        }
    }
    None
}
