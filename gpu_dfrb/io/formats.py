"""Tell a file's format from its first bytes, and name the formats that are not read."""

import io
import re
import zipfile

from gpu_dfrb.errors import InputError
from gpu_dfrb.io.sources import HDF5, Source, members_of, reading

_SIGNATURES = {
    b"PAR1": "parquet",
    b"ARROW1": "feather",
    b"FEA1": "feather",
    b"\xff\xff\xff\xff": "arrow stream",
    b"\x93NUMPY": "npy",
    b"\xd0\xcf\x11\xe0": "spreadsheet",
    b"MATLAB": "matlab",
}
_AS_TABLE = "Save its table as CSV or Parquet"
_NOT_READ = {
    rb"MATLAB 7\.3": ("a MATLAB 7.3 file", "Save it again with save(..., '-v7')"),
    rb"\x89HDF\r\n": ("an HDF5 file in a pipe or archive", "Name the unpacked file itself"),
    rb"\x80[\x02-\x05]": ("a Python pickle, which could run code", _AS_TABLE),
    rb"(RD[AXB]\d\n)?[XB]\n\0\0\0": ("an R data file", "Save its table with write.csv"),
    rb"SQLite format 3\0": ("an SQLite database", _AS_TABLE),
    rb"<stata_dta>|[\x6e-\x73][\x01\x02]\x01\0": ("a Stata file", _AS_TABLE),
    rb"\$FL[23]@": ("an SPSS file", _AS_TABLE),
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": ("a SAS file", _AS_TABLE),
    rb"ORC.*\0": ("an ORC file", _AS_TABLE),
    rb"Obj\x01": ("an Avro file", _AS_TABLE),
    rb"%PDF-": ("a PDF", _AS_TABLE),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": ("a picture", _AS_TABLE),
    rb"(\xef\xbb\xbf)?\s*<(\?xml|(?i:!doctype|html|table))": ("XML or HTML", _AS_TABLE),
    rb".{4}\0{4}\{\"": ("a safetensors file", "Save the array with numpy.save"),
    rb".{257}ustar": ("a tar archive", "Unpack it, and name the file or folder inside"),
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": ("a 7z, RAR or LZ4 archive", "Unpack it"),
    rb"version https://git-lfs": ("a Git LFS pointer", "Fetch the file with git lfs pull"),
}


def not_read(name: str, what: str, advice: str) -> InputError:
    return InputError(f"{name} is {what}. That format is not read. {advice}.")


def format_of(source: Source) -> str:
    """A value of ``_SIGNATURES``, or "folder", "hdf5", "npz" or "text"."""
    if source.path is not None:
        return "hdf5" if source.data == HDF5 else "folder"
    head = source.data[:512]
    for pattern, (what, advice) in _NOT_READ.items():
        if re.match(pattern, head, re.DOTALL):
            raise not_read(source.name, what, advice)
    if head.startswith(b"PK\x03\x04"):
        return _format_of_zip(source)
    for signature, name in _SIGNATURES.items():
        # Text may begin with such letters too, but holds no zero byte.
        if head.startswith(signature) and b"\0" in source.data[: 2**12]:
            return name
    if source.suffix == ".mat" and b"\0\0" in head[:20]:
        return "matlab"
    if source.suffix in (".h5ad", ".h5"):
        raise InputError(f"{source.name} is damaged, or not HDF5. Save or copy it again.")
    return {".parquet": "parquet", ".feather": "feather", ".npz": "npz"}.get(source.suffix, "text")


def _format_of_zip(source: Source) -> str:
    with reading(source.name, "a zip"), zipfile.ZipFile(io.BytesIO(source.data)) as archive:
        names = members_of(archive)
    if all(name.endswith(".npy") for name in names):
        return "npz"
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        return "spreadsheet"
    if any(name.endswith("data.pkl") for name in names):
        raise not_read(source.name, "a PyTorch file", "Save the array with numpy.save")
    if "result.json" in names:
        raise InputError(f"{source.name} is a saved result. Open it with gpu_dfrb.load.")
    raise InputError(
        f"{source.name} is a zip of {len(names):,} files, such as {names[0]}. "
        "Unpack it, and name the one to read."
    )
