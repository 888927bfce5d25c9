"""DICOM files, through the optional pydicom."""

import hashlib
import io
from typing import Any

import numpy as np

from pytest_biasgate.arrays import Array
from pytest_biasgate.errors import BiasgateError
from pytest_biasgate.images.no_data import is_within
from pytest_biasgate.images.picture import Decoded, Header, Unreadable, refuse_if_huge


def decode_dicom(content: bytes) -> Decoded:
    try:
        from pydicom import dcmread, pixels
    except ImportError:
        raise BiasgateError("DICOM files need pydicom: pip install pydicom") from None

    file = dcmread(io.BytesIO(content))
    refuse_if_huge(file.Columns, file.Rows)
    if not pixels.get_decoder(file.file_meta.TransferSyntaxUID).is_available:
        raise Unreadable("compressed DICOM: pip install pylibjpeg[all]")
    frame = int(file.get("NumberOfFrames") or 1) // 2
    values = pixels.pixel_array(file, index=frame)
    is_padding = _is_padding(values, file)
    if file.PhotometricInterpretation == "MONOCHROME1":
        values = _inverted(values, file)
    if file.PhotometricInterpretation == "PALETTE COLOR":
        return Decoded(pixels.apply_color_lut(values, file), _header(file))
    rescale = _rescale_of(file, frame)
    if (rescale.get("RescaleSlope", 1), rescale.get("RescaleIntercept", 0)) != (
        1,
        0,
    ) or "ModalityLUTSequence" in rescale:
        values = pixels.apply_modality_lut(values, rescale).astype(np.float32)
    padding = values[is_padding]
    return Decoded(values, _header(file), (float(padding.min()), float(padding.max())) if padding.size else None)


def _is_padding(stored: Array, file: Any) -> Array:
    for kind in ("", "Float", "DoubleFloat"):
        value, limit = file.get(f"{kind}PixelPaddingValue"), file.get(f"{kind}PixelPaddingRangeLimit")
        if isinstance(value, int | float):
            # The cast also mends a negative value that was written as unsigned.
            ends = np.array([value, value if limit is None else limit]).astype(stored.dtype)
            return is_within(stored, (ends.min(), ends.max()))
    return is_within(stored, None)


def _inverted(stored: Array, file: Any) -> Array:
    if file.PixelRepresentation:
        return ~stored
    greatest: int = 2**file.BitsStored - 1
    return (greatest - stored).astype(stored.dtype)


def _rescale_of(file: Any, frame: int) -> Any:
    """An enhanced file keeps its rescale with each frame, or with what the frames share."""
    own = file.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    shared = file.get("SharedFunctionalGroupsSequence", [])
    for groups in (*own, *shared):
        if transformations := groups.get("PixelValueTransformationSequence"):
            return transformations[0]
    return file


def _header(file: Any) -> Header:
    patient = str(file.get("PatientID") or "")
    return Header(
        file.Columns,
        file.Rows,
        format="DICOM",
        mode=str(file.PhotometricInterpretation),
        bits=file.get("BitsStored") or file.BitsAllocated,
        encoding=str(file.file_meta.TransferSyntaxUID.name),
        maker=f"{file.get('Manufacturer', '')} {file.get('ManufacturerModelName', '')}".strip(),
        view=str(file.get("ViewPosition") or ""),
        patient=hashlib.sha256(patient.encode()).hexdigest()[:16] if patient else "",
        manufacturer=str(file.get("Manufacturer") or ""),
        model=str(file.get("ManufacturerModelName") or ""),
        station=str(file.get("StationName") or ""),
    )
