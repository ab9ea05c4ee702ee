//! Work before a build asks for it, and memory-aware builds.
