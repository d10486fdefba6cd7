"""Runs in GNU Radio's Python: real sinks send odd tags, or a real source prints one decision."""

import json
import sys
import time

import numpy as np
import pmt
from gnuradio import blocks, gr, zeromq


def send_with_tags(*addresses):
    values = [
        *(pmt.PMT_T, pmt.PMT_NIL, pmt.from_long(2**40), pmt.from_long(-3), pmt.from_uint64(7)),
        *map(pmt.to_pmt, ("text", 1.5, 2j, {"a": 1, "b": (2.0, "c")}, [1, "x"])),
        *(pmt.to_pmt(np.ones(3, kind)) for kind in ("u1", "i2", "i4", "f4", "f8", "c8", "c16")),
    ]
    tags = [
        gr.tag_utils.python_to_tag((100 * i, pmt.intern("odd"), value, pmt.intern("test")))
        for i, value in enumerate(values)
    ]
    graph = gr.top_block()
    for sink, address in zip((zeromq.push_sink, zeromq.rep_sink), addresses, strict=True):
        source = blocks.vector_source_c((np.arange(20_000) + 1j).tolist(), False, 1, tags)
        graph.connect(source, sink(8, 1, address, 100, True))
    graph.start()
    sys.stdin.read()
    graph.stop()
    graph.wait()


def print_decision(address):
    graph, store = gr.top_block(), blocks.message_debug()
    graph.msg_connect(zeromq.sub_msg_source(address), "out", store, "store")
    graph.start()
    while not store.num_messages():
        time.sleep(0.01)
    pdu = store.get_message(0)
    assert pmt.is_pdu(pdu)
    fields = pmt.to_python(pmt.car(pdu)) | {"belief": pmt.to_python(pmt.cdr(pdu))}
    print(json.dumps(fields, default=np.ndarray.tolist))
    graph.stop()
    graph.wait()


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
