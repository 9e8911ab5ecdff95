"""Clusterings in the formats of OrthoFinder, CD-HIT and Infomap."""

import re

from gpu_dfrb.data import arrow
from gpu_dfrb.errors import InputError
from gpu_dfrb.io.grid import Grid
from gpu_dfrb.io.samples import Text
from gpu_dfrb.io.word_lines import of_members

_INFOMAP_NODE = re.compile(r'(\d+)(?::\d+)+ \S+ "(.*)"(?: \d+)*? (\d+)')
_CD_HIT_MEMBER = re.compile(r"\d+\s+\d+(?:aa|nt), >(.*?)\.\.\. (?:\*|at .*%)")


def read_tool_output(file: Text) -> Grid | None:
    """None if the text is in none of these formats."""
    start = file.below_comments()
    if file.text.startswith(">Cluster ", start):
        return _read_cd_hit(file, start)
    if file.text.startswith(("Orthogroup\t", "HOG\tOG\tGene Tree Parent Clade\t"), start):
        return _read_orthogroups(file, start)
    if _INFOMAP_NODE.match(file.text, start):
        return _read_infomap_tree(file, start)
    return None


def _lines(file: Text, start: int) -> list[tuple[int, str]]:
    numbered = enumerate(file.text[start:].split("\n"), file.line_number(start))
    return [(number, line.rstrip()) for number, line in numbered if line.strip()]


def _fault(file: Text, number: int, tool: str) -> InputError:
    return InputError(
        f"{file.name}, line {number}, is not as {tool} writes it. Copy the file again."
    )


def _read_cd_hit(file: Text, start: int) -> Grid:
    names, lengths, members = [], [], []
    for number, line in _lines(file, start):
        if line.startswith(">Cluster "):
            names.append(line.removeprefix(">Cluster "))
            lengths.append(0)
        elif member := _CD_HIT_MEMBER.fullmatch(line):
            members.append(member[1])
            lengths[-1] += 1
        else:
            raise _fault(file, number, "CD-HIT")
    return of_members(file.name, arrow.strings(members), arrow.strings(names), lengths)


def _read_orthogroups(file: Text, start: int) -> Grid | None:
    """A row for each group, and a column of genes for each species."""
    header, *rows = (line.split("\t") for _, line in _lines(file, start))
    first = 3 if header[0] == "HOG" else 1
    groups = [[gene for cell in row[first:] if cell for gene in cell.split(", ")] for row in rows]
    names = [row[0] for row in rows]
    if len(set(names)) < len(names) or all(gene.isdigit() for one in groups[:99] for gene in one):
        return None  # A row for each gene, or the table of counts.
    members = arrow.strings([gene for group in groups for gene in group])
    return of_members(file.name, members, arrow.strings(names), list(map(len, groups)))


def _read_infomap_tree(file: Text, start: int) -> Grid:
    """A node's module is the first step of its path."""
    nodes = []
    for number, line in _lines(file, start):
        if line.startswith("*Links"):
            break
        if node := _INFOMAP_NODE.fullmatch(line):
            nodes.append((node[3], node[2], node[1]))
        elif not line.startswith("#"):
            raise _fault(file, number, "Infomap")
    columns = [arrow.strings(list(cells)) for cells in zip(*nodes, strict=True)]
    names, details = ["node_id", "name", "module"], ("Infomap's top modules",)
    return Grid.of(
        file.name, names, columns, details=details, label_column="module", is_by_cluster=True
    )
