def spans(found):
    """Each row's video, start and end, in seconds."""
    return [
        (row.video, float(row.span.start), row.span.end and float(row.span.end))
        for row in found.rows
    ]


def texts(found):
    return [row.text for row in found.rows]


def labels(found):
    return ["+".join(row.labels) for row in found.rows]


def reasons(found):
    return [f"{each.source}: {each.reason}" for each in found.rejections]
