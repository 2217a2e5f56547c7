"""Lists a directory on namenode-rpc, with nothing but gRPC's own Python library.

    protoc -I services/namenode/proto/darpc/namenode --python_out=. namenode.proto
    PYTHONPATH=. python3 examples/python/ls.py 127.0.0.1:9060 /photos
"""

import os
import sys

import grpc  # type: ignore[import]
import namenode_pb2  # type: ignore[import]


def list_directory(address: str, path: str) -> None:
    with grpc.insecure_channel(address) as channel:
        list_page = channel.unary_unary(
            "/namenode.NameNode/List",
            request_serializer=namenode_pb2.ListRequest.SerializeToString,
            response_deserializer=namenode_pb2.ListReply.FromString,
        )
        request = namenode_pb2.ListRequest(path=os.fsencode(path))
        while True:
            page = list_page(request, timeout=5)
            for entry in page.entries:
                is_directory = entry.attributes.type == namenode_pb2.NODE_TYPE_DIRECTORY
                sys.stdout.buffer.write(entry.name + (b"/\n" if is_directory else b"\n"))
            if not page.more:
                return
            request.after = page.entries[-1].name


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit("usage: ls.py HOST:PORT PATH")
    try:
        list_directory(sys.argv[1], sys.argv[2])
    except grpc.RpcError as error:
        sys.exit(f"{error.code().name}: {error.details()}")
