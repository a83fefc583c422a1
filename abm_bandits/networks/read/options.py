"""The keys of a scenario's `[network]` table for `kind = "file"`."""

from typing import Any, Literal

from abm_bandits.core.settings import Count, Positive, Seed, Settings

Format = Literal[
    "edges", "matrix", "points", "graphml", "gexf", "gml", "pajek", "mtx", "gal", "gwt", "map"
]


class ReadOptions(Settings):
    """Where a network is, and how to read it."""

    kind: Literal["file"] = "file"
    source: Any
    """A path or, from Python, a networkx graph, a SciPy or NumPy matrix or a DataFrame."""
    nodes: Any = None
    """A path or DataFrame with a row for each unit: its id, coordinates, cluster and traits."""
    clusters: Count | str | None = None
    """A column of the units, or how many clusters to find."""
    seed: Seed = 0
    format: Format | None = None
    """By default told from the file's suffix and, for a table, its header and shape."""
    directed: bool = False
    """Whether a link lets only its source affect its target."""
    weights: bool | str = False
    """Whether to use the links' weights, or the name of their column."""
    radius: Positive | None = None
    """Link points this near: in km for latitude and longitude, else in the units of x and y."""
    nearest: Count | None = None
    """Link each point to this many of its nearest."""
    degrees: bool | None = None
    """Whether x and y are longitude and latitude. By default told from their names."""
    header: bool | None = None
    """Whether an edge list's first row is a header."""
    exact_names: bool = False
    """Whether to accept ids and cluster names that look like slips, such as Ana beside ANA."""
    source_column: str | None = None
    target_column: str | None = None
    id_column: str | None = None
    x_column: str | None = None
    y_column: str | None = None
    separator: str | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    nodes_sheet: str | None = None
    layer: str | None = None
    """The layer to read, in a map file that has several."""
