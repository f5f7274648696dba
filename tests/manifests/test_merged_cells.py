import openpyxl

from clipshard.manifests.read import read_manifest
from clipshard.options import Options


def test_a_cell_merged_down_counts_in_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Labels"], ["video", "label"], ["a.mp4", "run"], ["b.mp4"], ["c.mp4", "sit"]):
        book.active.append(row)
    for cells in ("A1:B1", "B3:B4"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "labels.xlsx")
    for name in "abc":
        (tmp_path / f"{name}.mp4").touch()
    rows = read_manifest(tmp_path / "labels.xlsx", Options()).rows
    assert [row.labels for row in rows] == [("run",), ("run",), ("sit",)]
