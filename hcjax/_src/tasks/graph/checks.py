"""What was understood of a graph's files, and whether that makes sense."""

from hcjax._src.core.errors import InputError
from hcjax._src.io.matrices import Scaler
from hcjax._src.problem import columns, doubts
from hcjax._src.tasks.graph import graphs, linqs
from hcjax._src.tasks.graph.graphs import Graphs

_MOST_LABELS = 4096  # the modules hold tables of every pair


def describe(data: Graphs) -> str:
    """The format, which column is what, the first node and the labels."""
    parts = {}
    for nodes, edges in zip(data.tables[:1], data.edge_tables, strict=False):
        label = graphs.label_column(nodes, data.roles)
        own = columns.describe(
            nodes, data.nodes.kinds, graphs.node_roles(nodes, data.roles)
        )
        linking = columns.describe(edges, data.links.kinds, graphs.edge_roles(edges))
        parts = {
            "format": "LINQS's" if linqs.CONTENT.search(nodes.path) else "tables",
            "columns": f"the label {label and label.name!r}; {own}",
            "links": f"{len(data.edges):,}, as in {edges.path}; {linking}",
        }
    first = data.labelled[:1]
    features = columns.first_row(data.nodes.select(first))
    return doubts.summary(
        data,
        **parts,
        first=f"{data.ids[first[0]]} is {data.labels[first[0]]}, with {features}",
        labels=doubts.tally(filter(None, data.labels)),
    )


def check_training(data: Graphs) -> None:
    """Warns of labels and of features from which nothing can be learned."""
    labels = [*filter(None, data.labels)]
    remedy = "if those are names or amounts, name the classes with --label_column"
    if (count := len(set(labels))) > _MOST_LABELS:
        cause = f"{count:,} labels, and the most is {_MOST_LABELS:,}"
        raise InputError(f"{data.path}: {cause}; {remedy}")
    signed = set(labels) <= {"-1", "1", "+1", "-", "+"}
    marks = () if signed else ("-", "-1", "-1.0", "_", ".")
    doubts.of_labels(data.path, "label", labels, remedy, marks=marks)
    for tables, features in ((data.tables, data.nodes), (data.edge_tables, data.links)):
        for table in tables:
            columns.check_training(table, features.kinds)


def check_alike(data: Graphs, nodes: Scaler, edges: Scaler) -> None:
    """Warns of what a model's training files did not have."""
    if data.ids and not len(data.edges):
        remedy = "--edges names the file that has them"
        doubts.warn(data.path, "no two nodes are linked", remedy)
    for table in data.tables:
        columns.check_alike(table, nodes, graphs.no_features(table, data.roles))
    for table in data.edge_tables:
        used = [*graphs.edge_roles(table), *data.roles.left_out(table)]
        columns.check_alike(table, edges, used)
    columns.check_numbers(data.path, data.nodes, nodes)
    columns.check_numbers(f"{data.path}, in its edges", data.links, edges)
