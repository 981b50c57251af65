"""Reads pandas objects. Their own Arrow export needs PyArrow, and adds the index as a column."""

from typing import Any, Literal

import numpy as np

from ._columns import Buffers, iterate_objects, pack_validity, to_buffers


def is_pandas_batch(keys: Any) -> bool:
    """Return whether `classify_pandas` reads `keys`."""
    import pandas as pd

    return isinstance(keys, (pd.Series, pd.DataFrame, pd.Index, pd.api.extensions.ExtensionArray))


def classify_pandas(
    keys: Any, nan_is_key: bool
) -> tuple[Literal["columns", "pandas objects"], object]:
    """Implement `classify_batch` for pandas. NaN is null, as in pandas, unless `nan_is_key`."""
    import pandas as pd

    if isinstance(keys, pd.MultiIndex):
        series = [keys.get_level_values(level) for level in range(keys.nlevels)]
    elif isinstance(keys, pd.DataFrame):
        series = [column for _, column in keys.items()]
    else:
        series = [keys]
    if not series:
        raise ValueError(f"a key needs at least one column, got a DataFrame of shape {keys.shape}")
    arrays = [getattr(column, "array", column) for column in series]
    columns = [_convert_column(array, nan_is_key) for array in arrays]
    if all(column is not None for column in columns):
        return "columns", columns
    objects = [iterate_objects(array, _to_list) for array in arrays]
    return "pandas objects", objects[0] if len(objects) == 1 else zip(*objects, strict=True)


def _to_list(array: Any) -> Any:
    if str(array.dtype) in ("float16", "float32"):
        # NumPy's scalars keep their width, on which the comparison with integers depends.
        return list(np.asarray(array))
    return np.asarray(array.astype(object)).tolist()


def _convert_column(array: Any, nan_is_key: bool) -> Any:
    """Return `Buffers` or a PyArrow array, or `None` for values that must be read as objects."""
    import pandas as pd

    if isinstance(array, pd.arrays.ArrowExtensionArray):
        return array.__arrow_array__()
    if isinstance(array, pd.Categorical):
        return _convert_categorical(array)
    if isinstance(array, (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)):
        return to_buffers(array.to_numpy(array.dtype.numpy_dtype, na_value=0), array.isna())
    if isinstance(array.dtype, pd.DatetimeTZDtype):
        return to_buffers(array.tz_convert(None).to_numpy(), is_utc=True)
    if array.dtype.kind not in "biufmM" or isinstance(array, pd.arrays.SparseArray):
        return None
    values = np.asarray(array)
    nan_is_null = values.dtype.kind == "f" and not nan_is_key
    return to_buffers(values, np.isnan(values) if nan_is_null else None)


def _convert_categorical(array: Any) -> Any:
    codes, categories = array.codes, array.categories.array
    null_mask = codes < 0
    if null_mask.all():
        return to_buffers(codes, null_mask)
    column = _convert_column(categories, False)
    if isinstance(column, Buffers):
        # A null has code -1, which selects the last category. The validity bitmap masks it.
        decoded = _convert_column(categories.take(codes), False)
        return decoded._replace(validity=pack_validity(null_mask))
    if column is None:
        return None
    import pyarrow as pa

    # The codes are copied, because Arrow assumes that validated indices are immutable.
    indices = pa.array(codes.copy(), mask=null_mask)
    return pa.DictionaryArray.from_arrays(indices, column.combine_chunks())
