//! What a fixture cannot say. GCC stands for both compilers where recut cannot tell them apart.

mod ahead;
mod cache_folder;
mod checkouts;
mod clusters;
mod commands;
mod cuda;
mod daemon;
mod docs;
mod editing;
mod faces;
mod gate;
mod googletest;
mod hangs;
mod install;
mod launcher;
mod midnight;
mod outputs;
mod project;
mod remote;
mod signals;
mod slices;
mod terminal;
mod verify;
mod views;
mod watcher;
