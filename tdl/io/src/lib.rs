//! Input and output as both commands do them: `-` or no path is a standard stream, and a file is
//! replaced only once all of it has been written. Also their progress bar.

mod folder;
mod progress;

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

pub use folder::Folder;
pub use progress::Progress;

const BUFFER_BYTES: usize = 1 << 16;

fn file_path(path: Option<&Path>) -> Option<&Path> {
    path.filter(|path| *path != Path::new("-"))
}

/// The name of an input in messages.
pub fn input_name(path: Option<&Path>) -> String {
    file_path(path).map_or_else(|| "<stdin>".to_owned(), |path| path.display().to_string())
}

/// All bytes of a file, or of standard input. An error names the input.
pub fn read(path: Option<&Path>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let result = match file_path(path) {
        Some(path) => File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
        None => io::stdin().lock().read_to_end(&mut bytes),
    };
    result.map(|_| bytes).map_err(|error| explain("read", &input_name(path), &error))
}

/// A file or standard input, to be read piece by piece. An error names the input.
pub fn open(path: Option<&Path>) -> io::Result<Box<dyn Read>> {
    let Some(path) = file_path(path) else { return Ok(Box::new(io::stdin())) };
    let file = if path.is_dir() { Err(io::ErrorKind::IsADirectory.into()) } else { File::open(path) };
    Ok(Box::new(file.map_err(|error| explain("read", &input_name(Some(path)), &error))?))
}

/// Runs `produce` on a buffered file, or on standard output. If it fails, an old file stays as it was.
/// A reader that closes the pipe early is no error. An error names the output.
pub fn write(path: Option<&Path>, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    write_output(path, false, produce)
}

/// As [`write()`], but a file that would not change keeps its date.
pub fn write_if_changed(path: Option<&Path>, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    write_output(path, true, produce)
}

/// Refuses an output that would replace one of the inputs.
pub fn protect<'a>(inputs: impl IntoIterator<Item = &'a Path>, output: Option<&Path>) -> io::Result<()> {
    fn real_file(path: Option<&Path>) -> Option<PathBuf> {
        fs::canonicalize(file_path(path)?).ok().filter(|real| real.is_file())
    }
    let replaced = real_file(output);
    if replaced.is_some() && inputs.into_iter().any(|input| real_file(Some(input)) == replaced) {
        return Err(explain("write", &input_name(output), &io::Error::other("it is also an input")));
    }
    Ok(())
}

fn write_output(
    path: Option<&Path>,
    keep_if_equal: bool,
    produce: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    // The file behind /dev/stdout may hold what others have written, so it must not be replaced.
    let path = file_path(path).filter(|path| *path != Path::new("/dev/stdout"));
    let result = match path {
        None => buffered(io::stdout().lock(), produce),
        // A device or a pipe cannot be replaced, only written to.
        Some(path) if path.exists() && !path.is_file() => File::create(path).and_then(|file| buffered(file, produce)),
        Some(path) => replace(path, keep_if_equal, produce),
    };
    match result {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(explain("write", &path.unwrap_or(Path::new("<stdout>")).to_string_lossy(), &error))
        }
        _ => Ok(()),
    }
}

fn buffered(sink: impl Write, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, sink);
    produce(&mut writer).and_then(|()| writer.flush())
}

fn replace(path: &Path, keep_if_equal: bool, produce: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let path = destination(path)?;
    let partial = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), |name| File::create_new(name))?;
    buffered(partial.as_file(), produce)?;
    if !(keep_if_equal && are_equal(partial.path(), &path)?) {
        if let Ok(old) = fs::metadata(&path) {
            partial.as_file().set_permissions(old.permissions())?;
        }
        partial.persist(&path)?;
    }
    Ok(())
}

/// The file that writing to `path` makes or replaces. A symbolic link stays, even if its target is yet to be made.
fn destination(path: &Path) -> io::Result<PathBuf> {
    // A rename would replace even a file that may not be written, and a link that leads round in a circle.
    match File::options().write(true).open(path) {
        Err(error) if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ExecutableFileBusy) => {
            return Err(error);
        }
        _ => {}
    }
    let mut path = std::path::absolute(path)?;
    while let Ok(target) = fs::read_link(&path) {
        path = path.parent().unwrap_or(&path).join(target);
    }
    Ok(path)
}

fn are_equal(new: &Path, old: &Path) -> io::Result<bool> {
    let length = fs::metadata(new)?.len();
    Ok(fs::metadata(old).is_ok_and(|old| old.len() == length) && fs::read(old)? == fs::read(new)?)
}

fn explain(verb: &str, name: &str, error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("cannot {verb} `{name}`: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        write(Some(&path), |out| out.write_all(b"old")).unwrap();
        let failure = write(Some(&path), |out| out.write_all(b"new").and(Err(io::Error::other("no room"))));
        assert!(failure.unwrap_err().to_string().ends_with("out`: no room"));
        assert_eq!(read(Some(&path)).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
