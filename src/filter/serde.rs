//! A filter is serialised as the bytes of its file.

use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _, ser::Error as _};

use super::{
    AnyFilter, Filter,
    store::{LoadableStore, Store},
};

fn deserialize_file_bytes<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Cow<'de, [u8]>, D::Error> {
    serde_bytes::deserialize(deserializer)
}

impl<S: Store> Serialize for Filter<S> {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serializer.serialize_bytes(&self.try_to_bytes().map_err(W::Error::custom)?)
    }
}

impl<'de, S: LoadableStore> Deserialize<'de> for Filter<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&deserialize_file_bytes(deserializer)?).map_err(D::Error::custom)
    }
}

impl Serialize for AnyFilter {
    fn serialize<W: Serializer>(&self, serializer: W) -> Result<W::Ok, W::Error> {
        serializer.serialize_bytes(&self.try_to_bytes().map_err(W::Error::custom)?)
    }
}

impl<'de> Deserialize<'de> for AnyFilter {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_bytes(&deserialize_file_bytes(deserializer)?).map_err(D::Error::custom)
    }
}
