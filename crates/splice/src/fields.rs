//! Signs that Clang may find a private member unused.
//!
//! It says so only where it has parsed a class and all of its functions. Neither a part nor a
//! source on precompiled includes lets it.

use bstr::ByteSlice;
use recut_syntax::{Form, Item};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use xxhash_rust::xxh3::xxh3_64;

use crate::digest;
use crate::headers::words_and_followers;

/// What may be the data members of the headers' classes, by the names of each class, of those
/// nested in it and of its friends.
#[derive(Default)]
pub struct Fields(FxHashMap<u64, Vec<Arc<[u64]>>>);

fn owners(class: &Item) -> impl Iterator<Item = u64> {
    let (mut follows_key, mut in_friend) = (false, false);
    words_and_followers(&class.text)
        .filter_map(move |(word, next)| {
            let is_owner = follows_key && matches!(next, b'{' | b':' | b'f') || in_friend;
            follows_key = matches!(word, b"class" | b"struct" | b"union");
            in_friend = (in_friend || word == b"friend") && !matches!(next, b'(' | b';');
            is_owner.then(|| xxh3_64(word))
        })
        .chain(class.names.iter().map(|name| xxh3_64(name)))
}

fn fields(class: &Item) -> Arc<[u64]> {
    let ends_field = |&(_, next): &(&[u8], u8)| b";={[,:".contains(&next);
    let words = words_and_followers(&class.text).filter(ends_field);
    words.map(|(word, _)| xxh3_64(word)).collect()
}

fn is_class(item: &&Item) -> bool {
    item.form == Form::Type
        && (item.text.contains_str("class") || item.text.contains_str("private"))
}

impl Fields {
    pub fn of<'a>(items: impl Iterator<Item = &'a Item>) -> Self {
        let mut all = Self::default();
        for class in items.filter(is_class) {
            let fields = fields(class);
            owners(class)
                .for_each(|owner| all.0.entry(owner).or_default().push(Arc::clone(&fields)));
        }
        all
    }

    /// Grows whenever a definition among `items` may have been a member's last use, or the last
    /// function that its class lacked.
    pub fn warning_inputs<'a>(&self, items: impl Iterator<Item = &'a Item> + Clone) -> Vec<u128> {
        let own = Self::of(items.clone());
        let (mut warning_inputs, mut concerned, mut used) =
            (Vec::new(), FxHashSet::default(), FxHashSet::default());
        for item in items
            .clone()
            .filter(|item| item.form != Form::Type && item.text.contains(&b'{'))
        {
            let keys = item
                .qualifiers
                .iter()
                .chain(&item.names)
                .map(|name| xxh3_64(name));
            for key in keys.filter(|key| self.0.contains_key(key) || own.0.contains_key(key)) {
                warning_inputs.push(digest([&item.head]));
                let body = match &item.form {
                    Form::Function(function) => &function.body_words[..],
                    _ => {
                        warning_inputs.push(digest([&item.text]));
                        &[]
                    }
                };
                concerned.insert(key);
                used.extend(body.iter().map(|word| (key, xxh3_64(word))));
            }
        }
        for &key in &concerned {
            let all = [self, &own]
                .into_iter()
                .filter_map(|fields| fields.0.get(&key))
                .flatten();
            let idle = all
                .flat_map(|fields| fields.iter())
                .filter(|&&field| !used.contains(&(key, field)));
            warning_inputs.extend(idle.map(|&field| u128::from(key) << 64 | u128::from(field)));
        }
        let is_concerned = |class: &&Item| owners(class).any(|owner| concerned.contains(&owner));
        warning_inputs.extend(
            items
                .filter(is_class)
                .filter(is_concerned)
                .map(|class| digest([&class.text])),
        );
        warning_inputs
    }
}
