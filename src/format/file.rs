//! Filters at paths.

use std::{fs::File, io, path::Path};

use super::{Image, Kind, read::Accept, read_from, write_to};
use crate::{AtomicFile, Error, table::Table};

pub(crate) fn load(path: &Path, accept: Accept) -> Result<(Kind, Table), Error> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    read_from(&mut file, metadata.is_file().then_some(metadata.len()), accept)
}

pub(crate) fn save(image: Image, path: &Path) -> io::Result<()> {
    let mut file = AtomicFile::create(path)?;
    write_to(image, &mut file)?;
    file.commit()
}
