"""Builders for small logs."""

import io
import struct

import xlsxwriter


def format_log(**columns):
    """Return CSV text with `columns` and a 10 Hz `time_s`."""
    rows = zip(*columns.values(), strict=True)
    lines = [",".join(map(str, [index / 10, *row])) for index, row in enumerate(rows)]
    return "\n".join([",".join(["time_s", *columns]), *lines, ""])


def format_timed_log(*timestamps):
    """Return CSV text with `timestamps`, in which `speed_mps` is the row index."""
    return "time_s;speed_mps\n" + "".join(
        f"{timestamp};{index}\n" for index, timestamp in enumerate(timestamps)
    )


def create_workbook(**rows_by_sheet):
    """Return the bytes of an xlsx file."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "yyyy-mm-dd hh:mm:ss.000"}) as workbook:
        for name, rows in rows_by_sheet.items():
            worksheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                worksheet.write_row(index, 0, row)
    return file.getvalue()


def create_xdf(**streams):
    """Return the bytes of an XDF 1.0 file. A stream is ({label: unit}, rows of a time and float values)."""

    def create_chunk(tag, content):
        return struct.pack("<BIH", 4, len(content) + 2, tag) + content

    chunks = [b"XDF:", create_chunk(1, b"<info><version>1.0</version></info>")]
    for number, (name, (units, rows)) in enumerate(streams.items(), 1):
        channels = "".join(
            f"<channel><label>{label}</label><unit>{unit}</unit></channel>" for label, unit in units.items()
        )
        header = (
            f"<info><name>{name}</name><channel_count>{len(units)}</channel_count>"
            "<nominal_srate>10</nominal_srate><channel_format>float32</channel_format>"
            f"<desc><channels>{channels}</channels></desc></info>"
        )
        samples = b"".join(struct.pack(f"<Bd{len(units)}f", 8, *row) for row in rows)
        chunks += [
            create_chunk(2, struct.pack("<I", number) + header.encode()),
            create_chunk(3, struct.pack("<IBI", number, 4, len(rows)) + samples),
            create_chunk(4, struct.pack("<Idd", number, rows[0][0], 0)),
        ]
    return b"".join(chunks)
