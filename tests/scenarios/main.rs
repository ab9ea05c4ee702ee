//! What a fixture cannot say. GCC stands for both compilers where recut cannot tell them apart.

mod cache_folder;
mod commands;
mod daemon;
mod editing;
mod gate;
mod googletest;
mod hangs;
mod launcher;
mod project;
mod signals;
mod slices;
mod terminal;
mod verify;
mod watcher;
