//! Standing in for ccache and sccache.
