"""DICOM files, through the optional pydicom."""

import hashlib
import io

import numpy as np

from pytest_biasgate.errors import BiasgateError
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
    values = pixels.pixel_array(file, index=int(file.get("NumberOfFrames") or 1) // 2)
    mode = str(file.PhotometricInterpretation)
    if mode == "MONOCHROME1":  # the greatest stored value is black
        values = ~values if file.PixelRepresentation else (2**file.BitsStored - 1 - values).astype(values.dtype)
    if mode == "PALETTE COLOR":
        values = pixels.apply_color_lut(values, file)
    elif (file.get("RescaleSlope", 1), file.get("RescaleIntercept", 0)) != (1, 0) or "ModalityLUTSequence" in file:
        values = pixels.apply_modality_lut(values, file).astype(np.float32)
    patient = str(file.get("PatientID") or "")
    header = Header(
        file.Columns,
        file.Rows,
        format="DICOM",
        mode=mode,
        bits=file.BitsStored,
        encoding=str(file.file_meta.TransferSyntaxUID.name),
        maker=f"{file.get('Manufacturer', '')} {file.get('ManufacturerModelName', '')}".strip(),
        view=str(file.get("ViewPosition") or ""),
        patient=patient and hashlib.sha256(patient.encode()).hexdigest()[:16],
    )
    return Decoded(values, header)
