//! What generated code needs at run time.
#![no_std]
