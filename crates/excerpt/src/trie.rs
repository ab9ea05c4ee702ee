//! Finds the names that token pasting can put together from given pieces.

use rustc_hash::{FxHashMap, FxHashSet};

/// A prefix of some names.
type Node = u32;
const EMPTY: Node = 0;

#[derive(Default)]
pub struct Trie<'a> {
    edges: FxHashMap<(Node, u8), Node>,
    names: FxHashMap<Node, &'a [u8]>,
}

impl<'a> Trie<'a> {
    pub fn new(names: impl Iterator<Item = &'a [u8]>) -> Self {
        let mut trie = Self::default();
        for name in names {
            let end = name.iter().fold(EMPTY, |node, &byte| {
                let new = trie.edges.len() as Node + 1;
                *trie.edges.entry((node, byte)).or_insert(new)
            });
            trie.names.insert(end, name);
        }
        trie
    }

    fn walk(&self, from: Node, text: &[u8]) -> Option<Node> {
        (text.iter()).try_fold(from, |node, &byte| self.edges.get(&(node, byte)).copied())
    }

    /// The names that consist of `pieces`, none of which is empty, and the steps that this took.
    pub fn made_of(&self, mut pieces: Vec<&[u8]>) -> (Vec<&'a [u8]>, usize) {
        pieces.sort_unstable_by_key(|piece| piece[0]);
        let groups: Vec<_> = pieces.chunk_by(|one, next| one[0] == next[0]).collect();
        let (mut pending, mut seen, mut steps) = (vec![EMPTY], FxHashSet::default(), 0);
        while let Some(node) = pending.pop() {
            steps += groups.len();
            for group in &groups {
                if let Some(next) = self.walk(node, &group[0][..1]) {
                    steps += group.len();
                    let ends = group.iter().filter_map(|it| self.walk(next, &it[1..]));
                    pending.extend(ends.filter(|&end| seen.insert(end)));
                }
            }
        }
        let found = seen.iter().filter_map(|end| self.names.get(end).copied());
        (found.collect(), steps)
    }
}
