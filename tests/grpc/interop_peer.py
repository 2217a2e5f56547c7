"""gRPC's interoperability cases on gRPC's own Python library, as a server or as a client.

    interop_peer.py DESCRIPTORS server [CERTIFICATES]
    interop_peer.py DESCRIPTORS CASES ADDRESS [CERTIFICATES]

DESCRIPTORS is a FileDescriptorSet, CERTIFICATES is the directory of make_certificates.sh, and CASES
is the name of a class below.
"""

import queue
import sys
import time
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc  # type: ignore[import]
from google.protobuf import descriptor_pb2, message_factory  # type: ignore[import]

FILES = descriptor_pb2.FileDescriptorSet.FromString(Path(sys.argv[1]).read_bytes()).file
TYPES = message_factory.GetMessages(FILES)
POOL = TYPES["grpc.testing.Empty"].DESCRIPTOR.file.pool
SERVICE = "grpc.testing.TestService"
INITIAL = ("x-grpc-test-echo-initial", "test_initial_metadata_value")
TRAILING = ("x-grpc-test-echo-trailing-bin", b"\xab\xab\xab")
REQUEST_SIZES = [27182, 8, 1828, 45904]
RESPONSE_SIZES = [31415, 9, 2653, 58979]


def message(name: str, size: int | None = None, **fields: Any) -> Any:
    if size is not None:
        fields["payload"] = {"body": bytes(size)}
    return TYPES[f"grpc.testing.{name}"](**fields)


def shape_of(name: str) -> tuple[str, Any, Any]:
    """Returns a kind such as unary_stream, and the types of the request and the response."""
    method = POOL.FindMethodByName(name.replace("/", "."))
    proto = descriptor_pb2.MethodDescriptorProto()
    method.CopyToProto(proto)
    sides = ("stream" if it else "unary" for it in (proto.client_streaming, proto.server_streaming))
    return "_".join(sides), TYPES[method.input_type.full_name], TYPES[method.output_type.full_name]


def details_of(status: Any) -> tuple[str, bytes]:
    details = TYPES["google.rpc.Status"](code=status.code, message=status.message)
    details.details.add().Pack(status)
    return "grpc-status-details-bin", details.SerializeToString()


def read(name: str) -> bytes:
    return (Path(sys.argv[-1]) / name).read_bytes()


class Service:
    def EmptyCall(self, request: Any, context: Any) -> Any:
        return request

    def UnaryCall(self, request: Any, context: Any) -> Any:
        if request.response_compressed.value:
            context.set_compression(grpc.Compression.Gzip)
        self._echo_metadata(context)
        self._echo_status(request, context)
        return message("SimpleResponse", request.response_size)

    def StreamingOutputCall(self, request: Any, context: Any) -> Iterator[Any]:
        self._echo_status(request, context)
        compresses = any(wanted.compressed.value for wanted in request.response_parameters)
        if compresses:
            context.set_compression(grpc.Compression.Gzip)
        for wanted in request.response_parameters:
            if compresses and not wanted.compressed.value:
                context.disable_next_message_compression()
            time.sleep(wanted.interval_us / 1e6)
            yield message("StreamingOutputCallResponse", wanted.size)

    def StreamingInputCall(self, requests: Iterator[Any], context: Any) -> Any:
        size = sum(len(request.payload.body) for request in requests)
        return message("StreamingInputCallResponse", aggregated_payload_size=size)

    def FullDuplexCall(self, requests: Iterator[Any], context: Any) -> Iterator[Any]:
        self._echo_metadata(context)
        for request in requests:
            yield from self.StreamingOutputCall(request, context)

    def _echo_metadata(self, context: Any) -> None:
        sent = dict(context.invocation_metadata())
        if INITIAL[0] in sent:
            context.send_initial_metadata([(INITIAL[0], sent[INITIAL[0]])])
            context.set_trailing_metadata([(TRAILING[0], sent[TRAILING[0]])])

    def _echo_status(self, request: Any, context: Any) -> None:
        wanted = request.response_status
        if wanted.code != 0:
            context.set_trailing_metadata([details_of(wanted)])
            code = next(code for code in grpc.StatusCode if code.value[0] == wanted.code)
            context.abort(code, wanted.message)


def serve() -> None:
    handlers = {}
    for name in (name for name in vars(Service) if not name.startswith("_")):
        kind, request, response = shape_of(f"{SERVICE}/{name}")
        handlers[name] = getattr(grpc, f"{kind}_rpc_method_handler")(
            getattr(Service(), name), request.FromString, response.SerializeToString
        )
    server = grpc.server(
        ThreadPoolExecutor(8), [grpc.method_handlers_generic_handler(SERVICE, handlers)]
    )
    if len(sys.argv) > 3:
        identity = grpc.ssl_server_credentials([(read("server.key"), read("server.pem"))])
        port = server.add_secure_port("127.0.0.1:0", identity)
    else:
        port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(f"listening on grpc://127.0.0.1:{port}", flush=True)
    server.wait_for_termination()


class Client(unittest.TestCase):
    def setUp(self) -> None:
        self.open()

    def open(self, *identity: bytes) -> None:
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if len(sys.argv) > 4:
            credentials = grpc.ssl_channel_credentials(read("ca.pem"), *identity)
            self.channel = grpc.secure_channel(sys.argv[3], credentials, options)
        else:
            self.channel = grpc.insecure_channel(sys.argv[3], options)
        self.addCleanup(self.channel.close)

    def stub(self, method: str, service: str = SERVICE) -> Any:
        kind, request, response = shape_of(f"{service}/{method}")
        return getattr(self.channel, kind)(
            f"/{service}/{method}", request.SerializeToString, response.FromString
        )

    def failure(self, code: str, call: Any, *arguments: Any, **options: Any) -> Any:
        with self.assertRaises(grpc.RpcError) as caught:
            call(*arguments, **options)
        self.assertEqual(caught.exception.code().name, code)
        return caught.exception

    def duplex(self, **options: Any) -> tuple["queue.Queue[Any]", Any]:
        requests: queue.Queue[Any] = queue.Queue()
        self.addCleanup(requests.put, None)
        return requests, self.stub("FullDuplexCall")(iter(requests.get, None), **options)


def asking(*sizes: int, size: int = 0) -> Any:
    wanted = [{"size": each} for each in sizes]
    return message("StreamingOutputCallRequest", size, response_parameters=wanted)


LARGE = message("SimpleRequest", 271828, response_size=314159)


class Interop(Client):
    def test_empty_unary(self) -> None:
        self.assertEqual(self.stub("EmptyCall")(message("Empty")), message("Empty"))

    def test_large_unary(self) -> None:
        self.assertTrue(self.stub("UnaryCall")(LARGE).payload.body == bytes(314159))

    def test_concurrent_large_unary(self) -> None:
        calls = [self.stub("UnaryCall").future(LARGE) for _ in range(300)]
        self.assertEqual({len(call.result().payload.body) for call in calls}, {314159})

    def test_compressed_unary(self) -> None:
        response = self.stub("UnaryCall")(LARGE, compression=grpc.Compression.Gzip)
        self.assertTrue(response.payload.body == bytes(314159))

    def test_client_streaming(self) -> None:
        for compression in (None, grpc.Compression.Gzip):
            requests = (message("StreamingInputCallRequest", size) for size in REQUEST_SIZES * 20)
            response = self.stub("StreamingInputCall")(requests, compression=compression)
            self.assertEqual(response.aggregated_payload_size, 74922 * 20)

    def test_server_streaming(self) -> None:
        for compression in (None, grpc.Compression.Gzip):
            request = asking(*RESPONSE_SIZES * 20)
            responses = self.stub("StreamingOutputCall")(request, compression=compression)
            self.assertEqual([len(each.payload.body) for each in responses], RESPONSE_SIZES * 20)

    def test_ping_pong(self) -> None:
        requests, responses = self.duplex()
        for request_size, response_size in zip(REQUEST_SIZES, RESPONSE_SIZES):
            requests.put(asking(response_size, size=request_size))
            self.assertEqual(len(next(responses).payload.body), response_size)
        requests.put(None)
        self.assertEqual(list(responses), [])

    def test_empty_stream(self) -> None:
        self.assertEqual(list(self.stub("FullDuplexCall")(iter([]))), [])

    def test_custom_metadata(self) -> None:
        _, unary = self.stub("UnaryCall").with_call(LARGE, metadata=[INITIAL, TRAILING])
        duplex = self.stub("FullDuplexCall")(iter([asking(314159)]), metadata=[INITIAL, TRAILING])
        self.assertEqual(len(list(duplex)), 1)
        for call in (unary, duplex):
            self.assertIn(INITIAL, call.initial_metadata())
            self.assertIn(TRAILING, call.trailing_metadata())

    def test_status_code_message_and_details(self) -> None:
        special = "\t\ntest with whitespace\r\nand Unicode BMP \u263a and non-BMP \U0001f608\t\n"
        for text in ("test status message", special):
            status = message("EchoStatus", code=2, message=text)
            unary = message("SimpleRequest", response_status=status)
            streamed = message("StreamingOutputCallRequest", response_status=status)
            for error in (
                self.failure("UNKNOWN", self.stub("UnaryCall"), unary),
                self.failure("UNKNOWN", list, self.stub("FullDuplexCall")(iter([streamed]))),
            ):
                self.assertEqual(error.details(), text)
                self.assertIn(details_of(status), error.trailing_metadata())

    def test_unimplemented_method_and_service(self) -> None:
        for service in (SERVICE, "grpc.testing.UnimplementedService"):
            self.failure("UNIMPLEMENTED", self.stub("UnimplementedCall", service), message("Empty"))

    def test_cancel_after_begin(self) -> None:
        requests: queue.Queue[Any] = queue.Queue()
        self.addCleanup(requests.put, None)
        call = self.stub("StreamingInputCall").future(iter(requests.get, None))
        call.cancel()
        self.assertEqual(call.code(), grpc.StatusCode.CANCELLED)
        self.test_empty_unary()

    def test_cancel_after_first_response(self) -> None:
        requests, responses = self.duplex()
        requests.put(asking(31415, size=27182))
        next(responses)
        responses.cancel()
        self.failure("CANCELLED", next, responses)

    def test_timeout_on_sleeping_server(self) -> None:
        requests, responses = self.duplex(timeout=0.05)
        requests.put(asking(size=27182))
        self.failure("DEADLINE_EXCEEDED", next, responses)

    def test_more_streams_than_the_queue_depth(self) -> None:
        request = TYPES["grpc.health.v1.HealthCheckRequest"]()
        watches = [self.stub("Watch", "grpc.health.v1.Health")(request) for _ in range(300)]
        self.assertEqual({next(watch).status for watch in watches}, {1})
        self.test_empty_unary()


class Credentials(Client):
    """The server has a key, the token "sesame" named guest, and optional client certificates."""

    def user(self, **options: Any) -> str:
        return str(self.stub("UnaryCall")(message("SimpleRequest"), **options).username)

    def test_token(self) -> None:
        self.failure("UNAUTHENTICATED", self.user)
        self.failure(
            "UNAUTHENTICATED", self.user, credentials=grpc.access_token_call_credentials("x")
        )
        self.assertEqual(
            self.user(credentials=grpc.access_token_call_credentials("sesame")), "guest"
        )

    def test_certificate(self) -> None:
        self.open(read("ada.key"), read("ada.pem"))
        self.assertEqual(self.user(), "ada")
        self.open(read("stranger.key"), read("stranger.pem"))
        self.failure("UNAVAILABLE", self.user)


if __name__ == "__main__":
    if sys.argv[2] == "server":
        serve()
    else:
        unittest.main(argv=sys.argv[:1] + sys.argv[2:3])
