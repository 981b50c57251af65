//! Finding the columns that `--key` names.

use anyhow::{Result, bail};

/// Whether two column names differ only in letter case, spaces, hyphens and underscores.
pub fn is_same_name(a: &str, b: &str) -> bool {
    fn normalize_name(name: &str) -> impl Iterator<Item = char> {
        name.chars()
            .filter(|&c| !c.is_whitespace() && c != '_' && c != '-')
            .flat_map(char::to_lowercase)
    }
    normalize_name(a).eq(normalize_name(b))
}

/// The index of each key column, or `None` if one is missing. An exact match takes precedence,
/// and a name with commas is a list only if no column has it.
pub fn find_key_indices(keys: &[String], names: &[impl AsRef<str>]) -> Result<Option<Vec<usize>>> {
    let mut indices = Vec::new();
    for key in keys {
        let is_list = find_column(key, names)?.is_none();
        for name in key.split(|c| is_list && c == ',') {
            indices.push(find_column(name, names)?);
        }
    }
    Ok(indices.into_iter().collect())
}

/// [`find_key_indices`], with an error that lists the columns. A single column needs no `--key`.
pub fn resolve_key_indices(keys: &[String], names: &[impl AsRef<str>]) -> Result<Vec<usize>> {
    match (keys, find_key_indices(keys, names)?) {
        ([], _) if names.len() == 1 => Ok(vec![0]),
        ([], _) => bail!("name the key column with --key; the columns are {}", format_names(names)),
        (_, Some(columns)) => Ok(columns),
        (_, None) => {
            let parts = keys.iter().flat_map(|key| key.split(','));
            let missing: Vec<_> =
                parts.filter(|key| matches!(find_column(key, names), Ok(None))).collect();
            bail!(
                "there is no column {}; the columns are {}",
                format_names(&missing),
                format_names(names)
            )
        }
    }
}

fn find_column(key: &str, names: &[impl AsRef<str>]) -> Result<Option<usize>> {
    for is_match in [|a: &str, b: &str| a == b, is_same_name] {
        let indices: Vec<_> =
            (0..names.len()).filter(|&index| is_match(names[index].as_ref(), key)).collect();
        match indices[..] {
            [] => {}
            [column] => return Ok(Some(column)),
            [a, b, ..] => bail!(
                "--key {key:?} could be column {} ({:?}) or column {} ({:?})",
                a + 1,
                names[a].as_ref(),
                b + 1,
                names[b].as_ref()
            ),
        }
    }
    Ok(None)
}

pub fn format_names(names: &[impl AsRef<str>]) -> String {
    let quoted = names.iter().map(|name| crate::reporter::format_excerpt(name.as_ref().as_bytes()));
    quoted.collect::<Vec<_>>().join(", ")
}
