//! Cuts a unit's text into segments, and remembers them so that no header is cut twice.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128, xxh3_128_with_seed};

use crate::cut::cut;
use crate::parse::lexer::{Lexed, Lexer};
use crate::segment::{File, Segment};
use crate::text::pieces::{Piece, split};
use crate::text::source::Source;
use crate::vocabulary::known::{IMPLICIT_IN_CXX, OPTIONAL_CALLS};
use crate::vocabulary::names::{Name, Names};
use crate::{Error, Language, bounded};

/// The files that the preprocessor read, by the paths in its line markers.
pub trait Sources {
    fn digest(&self, path: &[u8]) -> Option<[u8; 32]>;
    /// The bytes that have that digest.
    fn read(&self, path: &[u8]) -> Option<Vec<u8>>;
}

/// Memory only grows. To bound it, drop the cache when [`OutlineCache::bytes`] is too much.
#[derive(Default)]
pub struct OutlineCache {
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    names: Names,
    /// `None` where the pieces end in the middle of a declaration.
    segments: FxHashMap<u128, Option<Arc<Segment>>>,
    /// Whole texts, so that the steps are not spent again for each baseline.
    too_intricate: FxHashSet<u128>,
    bytes: usize,
}

struct LockedNames<'a>(MutexGuard<'a, Memory>);

impl Deref for LockedNames<'_> {
    type Target = Names;

    fn deref(&self) -> &Names {
        &self.0.names
    }
}

/// A unit's declarations, in order. Only outlines from one [`OutlineCache`] can be compared.
#[derive(Clone)]
pub struct Outline {
    pub language: Language,
    pub segments: Vec<Arc<Segment>>,
    /// The names that a unit mentions just by being compiled.
    pub implicit_names: Vec<Name>,
    /// A digest of the `push_macro` and `pop_macro` pragmas of all its files.
    pub macro_stack: u128,
}

impl Outline {
    pub fn text_length(&self) -> usize {
        self.segments.iter().map(|segment| segment.text.len()).sum()
    }

    /// Whether `#line` makes diagnostics name other files than those that were read.
    pub fn is_renumbered(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| !segment.unplaced_macros.is_empty())
    }
}

impl OutlineCache {
    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The names in all of its outlines. The cache is locked until the result is dropped.
    pub fn names(&self) -> impl Deref<Target = Names> {
        LockedNames(self.memory())
    }

    pub fn bytes(&self) -> usize {
        const BYTES_PER_NAME: usize = 96;
        let memory = self.memory();
        memory.bytes + memory.names.count() * BYTES_PER_NAME
    }

    pub fn outline(
        &self,
        text: &[u8],
        language: Language,
        sources: &dyn Sources,
    ) -> Result<Outline, Error> {
        let mut key = None;
        let outline = bounded(text.len(), || {
            let pieces = split(text).ok_or(Error::Malformed)?;
            let keys = piece_keys(&pieces, language, sources)?;
            let whole = key.insert(xxh3_128(keys.as_flattened()));
            if self.memory().too_intricate.contains(whole) {
                return Err(Error::TooIntricate);
            }
            self.outline_pieces(&pieces, &keys, language, sources)
        });
        if matches!(outline, Err(Error::TooIntricate)) {
            self.memory().too_intricate.extend(key);
        }
        outline
    }

    fn outline_pieces(
        &self,
        pieces: &[Piece],
        keys: &[PieceKey],
        language: Language,
        sources: &dyn Sources,
    ) -> Result<Outline, Error> {
        let mut reader = Reader {
            sources,
            read: FxHashMap::default(),
        };
        let mut segments = Vec::with_capacity(pieces.len());
        let mut macro_stacks = FxHashSet::default();
        let (mut start, mut length) = (0, 1);
        while start < pieces.len() {
            let end = pieces.len().min(start + length);
            let key = xxh3_128(keys[start..end].as_flattened());
            let known = self.memory().segments.get(&key).cloned();
            let segment = match known {
                Some(segment) => segment,
                None => self.cut_and_remember(key, &pieces[start..end], language, &mut reader)?,
            };
            match segment {
                Some(segment) => {
                    macro_stacks.extend(segment.files.iter().map(|file| file.macro_stack));
                    segments.extend(Some(segment).filter(|segment| !segment.decls.is_empty()));
                    (start, length) = (end, 1);
                }
                None if end == pieces.len() => return Err(Error::Malformed),
                // A declaration with an `#include` in it. Doubling keeps the work linear.
                None => length *= 2,
            }
        }
        Ok(Outline {
            language,
            segments,
            implicit_names: self.implicit_names(language),
            macro_stack: macro_stacks.into_iter().fold(0, u128::wrapping_add),
        })
    }

    fn implicit_names(&self, language: Language) -> Vec<Name> {
        let own = match language {
            Language::C => "",
            Language::Cxx => IMPLICIT_IN_CXX,
        };
        let names = &mut self.memory().names;
        let words = [OPTIONAL_CALLS, own]
            .into_iter()
            .flat_map(str::split_whitespace);
        let named = words.map(|word| names.intern(word.as_bytes()));
        named
            .chain(Name::OPERATORS)
            .chain([Name::UNNAMED_CALL])
            .collect()
    }

    fn cut_and_remember(
        &self,
        key: u128,
        pieces: &[Piece],
        language: Language,
        reader: &mut Reader,
    ) -> Result<Option<Arc<Segment>>, Error> {
        for piece in pieces {
            reader.load(piece)?;
        }
        let memory = &mut *self.memory();
        let mut lexed = Lexed::default();
        let mut files = Vec::new();
        for piece in pieces {
            let source = reader.read.get(&*piece.path);
            let lexer = Lexer {
                out: &mut lexed,
                names: &mut memory.names,
                language,
                source,
                file: files.len() as u32,
            };
            lexer.lex(piece.text)?;
            files.push(File {
                path: (*piece.path).into(),
                path_hash: xxh3_64(&piece.path),
                is_main: piece.depth == 0,
                macro_stack: source.map_or(0, |source| source.macro_stack),
            });
        }
        let segment = cut(&lexed, files, &mut memory.names, language).map(Arc::new);
        memory.bytes += segment.as_ref().map_or(0, |segment| segment.bytes());
        memory.segments.insert(key, segment.clone());
        Ok(segment)
    }
}

type PieceKey = [u8; 56];

fn piece_keys(
    pieces: &[Piece],
    language: Language,
    sources: &dyn Sources,
) -> Result<Vec<PieceKey>, Error> {
    let key = |piece: &Piece| {
        let digest = match piece.is_pseudo_file() {
            true => [0; 32],
            false => sources
                .digest(&piece.path)
                .ok_or_else(|| unreadable(piece))?,
        };
        let seed = (language as u64) << 1 | u64::from(piece.depth == 0);
        let mut key = [0; 56];
        key[..32].copy_from_slice(&digest);
        key[32..48].copy_from_slice(&xxh3_128_with_seed(piece.text, seed).to_le_bytes());
        key[48..].copy_from_slice(&xxh3_64(&piece.path).to_le_bytes());
        Ok(key)
    };
    pieces.iter().map(key).collect()
}

fn unreadable(piece: &Piece) -> Error {
    Error::Unreadable(String::from_utf8_lossy(&piece.path).into_owned())
}

struct Reader<'a> {
    sources: &'a dyn Sources,
    read: FxHashMap<Vec<u8>, Source>,
}

impl Reader<'_> {
    fn load(&mut self, piece: &Piece) -> Result<(), Error> {
        if !piece.is_pseudo_file() && !self.read.contains_key(&*piece.path) {
            let bytes = self
                .sources
                .read(&piece.path)
                .ok_or_else(|| unreadable(piece))?;
            recut_budget::allow(bytes.len());
            self.read.insert(piece.path.to_vec(), Source::new(&bytes));
        }
        Ok(())
    }
}
