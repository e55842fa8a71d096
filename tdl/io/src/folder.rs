//! An output that is a folder of files. They are written aside, and move in only once all are whole.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tempfile::TempDir;

use crate::{are_equal, buffered, destination, explain};

/// A folder that is being written. Dropped without [`finish`](Self::finish), it leaves the old one as it was.
pub struct Folder {
    path: PathBuf,
    staging: TempDir,
    names: Mutex<Vec<String>>,
}

impl Folder {
    /// Prepares to write into `path`, which need not exist. An error names it.
    pub fn new(path: &Path) -> io::Result<Self> {
        let stage = || {
            if path == Path::new("-") {
                return Err(io::Error::other("a folder cannot go to standard output"));
            }
            // Files move only within one file system.
            let absolute = std::path::absolute(path)?;
            let nearest = absolute.ancestors().find(|outer| outer.exists()).filter(|outer| outer.is_dir());
            tempfile::tempdir_in(nearest.ok_or(io::ErrorKind::NotADirectory)?)
        };
        let staging = stage().map_err(|error| explain("write", &path.to_string_lossy(), &error))?;
        Ok(Self { path: path.to_owned(), staging, names: Mutex::default() })
    }

    /// Writes the file of this relative name. Any thread may call it.
    pub fn write(&self, name: &str, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
        let staged = {
            let mut names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
            names.push(name.to_owned());
            self.staging.path().join(names.len().to_string())
        };
        File::create_new(staged).and_then(|file| buffered(file, produce)).map_err(|error| self.explain(name, &error))
    }

    /// Moves the files in, in the order in which they were written. Other files in the folder stay.
    pub fn finish(self, keep_if_equal: bool) -> io::Result<()> {
        let names = self.names.lock().unwrap_or_else(PoisonError::into_inner);
        let find = |name: &String| destination(&self.path.join(name)).map_err(|error| self.explain(name, &error));
        let destinations = names.iter().map(find).collect::<io::Result<Vec<_>>>()?;
        for (number, (name, path)) in (1..).zip(names.iter().zip(destinations)) {
            let staged = self.staging.path().join(number.to_string());
            move_in(&staged, &path, keep_if_equal).map_err(|error| self.explain(name, &error))?;
        }
        Ok(())
    }

    fn explain(&self, name: &str, error: &io::Error) -> io::Error {
        explain("write", &self.path.join(name).to_string_lossy(), error)
    }
}

fn move_in(staged: &Path, path: &Path, keep_if_equal: bool) -> io::Result<()> {
    if keep_if_equal && are_equal(staged, path)? {
        return Ok(());
    }
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    fs::rename(staged, path)
}
