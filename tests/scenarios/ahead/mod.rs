//! Work before a build asks for it, and memory-aware builds.

mod crowd;
mod database;
mod folders;
mod generated;
mod joining;
mod memory;
mod neighbour;
mod project;
mod pulls;
mod rungs;
mod saves;
mod spy;
mod switches;
