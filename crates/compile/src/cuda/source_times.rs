//! Keeps an object with device line info from being reused after its sources were touched. It holds
//! their mtimes, which a debugger compares with the files.

use std::fs;
use std::time::SystemTime;

use blake3::Hash;
use bstr::BString;
use recut_files::{Expectation, Input};
use recut_records::Cache;
use recut_store::codec;
use recut_system as os;

use super::stored::DEVICE_CODE;

type Times = Vec<(BString, Option<SystemTime>)>;

fn key(unit: &Hash, object: &Hash) -> Hash {
    codec::digest(&("source times", unit, object))
}

fn modified(path: &[u8]) -> Option<SystemTime> {
    fs::metadata(os::path(path)).ok()?.modified().ok()
}

pub fn note(cache: &Cache, unit: &Hash, object: &Hash, inputs: &[Input]) {
    let is_read = |input: &&Input| matches!(input.expected, Expectation::Contents { .. });
    let with_time = |input: &Input| (input.path.clone(), modified(&input.path));
    let times: Times = inputs.iter().filter(is_read).map(with_time).collect();
    let encoded = BString::from(codec::encode(&times));
    let _ = cache.put(DEVICE_CODE, &key(unit, object), &encoded);
}

pub fn are_same(cache: &Cache, unit: &Hash, object: &Hash) -> bool {
    let key = key(unit, object);
    let encoded = cache.get::<BString>(DEVICE_CODE, &key);
    let times = encoded.and_then(|encoded| codec::decode::<Times>(&encoded).ok());
    times.is_some_and(|times| times.iter().all(|(path, time)| modified(path) == *time))
        && cache.touch(DEVICE_CODE, &key)
}
