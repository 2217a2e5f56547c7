// Today's client and server, each against the recordings of the other side of protocol version 1.

#include <thread>

#include "absl/strings/cord.h"
#include "tests/compat/transcript.h"
#include "tests/support/bytes.h"
#include "tests/support/directories.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

constexpr int kSlotSize = 256;
constexpr char kPayloadUrl[] = "type.googleapis.com/darpc.test.Note";

enum Scenario : uint64_t { kWithMetadata = 1, kRefused, kWithAttachments, kLast };

class EchoFlow final : public FlowRpc::Service {
 public:
  absl::Status Both(Context& /*context*/, Reader<Note>& in, Writer<Note>& out) override {
    for (;;) {
      const absl::StatusOr<std::optional<Note>> note = co_await in.Read();
      if (!note.ok() || !note->has_value()) co_return note.status();
      if (absl::Status sent = co_await out.Write(**note); !sent.ok()) co_return sent;
    }
  }
};

Task<> CopyFirstAttachmentToSecond(Context& context) {
  const Buffer passing = Blank(context.attachments()[0].size(), Memory::kPlain);
  const absl::Status read = co_await context.attachments()[0].Read(0, passing);
  if (!read.ok()) co_return read;
  co_return co_await context.attachments()[1].Write(2, passing);
}

class Recorded : public NetworkTest {
 protected:
  Recorded() { server_options_.link.slot_size = channel_options_.link.slot_size = kSlotSize; }

  void TearDown() override {
    server_.reset();
    NetworkTest::TearDown();
  }

  void StartServer() {
    server_options_.hooks.accept = [](Connection& connection) {
      return connection.greeting() == "friend" ? absl::OkStatus()
                                               : absl::PermissionDeniedError("friends only");
    };
    service_.DropWhenCancelled();
    service_.SetScript([this](Context& context, const Note& request, Note& /*reply*/) {
      return Answer(context, Scenario{request.number()});
    });
    server_ = Must(Server::Start("tcp://127.0.0.1:0", {&service_, &flow_}, server_options_));
  }

  absl::Status Answer(Context& context, Scenario scenario) {
    switch (scenario) {
      case kWithMetadata:
        EXPECT_TRUE(context.time_left() > absl::Minutes(30) &&
                    context.time_left() <= absl::Hours(1));
        context.reply_metadata() = context.metadata();
        return absl::OkStatus();
      case kRefused: {
        absl::Status refusal = absl::NotFoundError("no such thing");
        refusal.SetPayload(kPayloadUrl, absl::Cord("detail"));
        return refusal;
      }
      case kWithAttachments:
        return context.AnswerWith(CopyFirstAttachmentToSecond(context));
      case kLast:
        server_->Shutdown();
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Channel> ConnectAs(const std::string& greeting, int port) {
    channel_options_.greeting = greeting;
    channel_options_.liveness_timeout = absl::Hours(1);
    channel_options_.min_backoff = channel_options_.max_backoff = absl::Hours(1);
    return Channel::Connect("tcp://127.0.0.1:" + std::to_string(port), channel_options_);
  }

  void ConnectAndBeRejected(int port) {
    EXPECT_TRUE(Is(ConnectAs("stranger", port), Code::kPermissionDenied, "friends only"));
  }

  void MakeEveryKindOfCall(int port) {
    channel_ = Must(ConnectAs("friend", port));
    const ProbeRpc::Stub stub(*channel_);
    EXPECT_TRUE(Echoes(*channel_, 42));
    EXPECT_EQ(Must(stub.Echo(Numbered(0, Pattern(1000))).Get()).data(), Pattern(1000));
    EXPECT_TRUE(Is(stub.Missing({}).Get(), Code::kUnimplemented));

    const Metadata sent = {{"tenant", "blue"}};
    Metadata received;
    const CallOptions labels = {
        .timeout = absl::Hours(1), .metadata = &sent, .reply_metadata = &received};
    EXPECT_TRUE(IsOk(stub.Script(Numbered(kWithMetadata), labels).Get()));
    EXPECT_EQ(received, sent);

    const absl::Status refusal = stub.Script(Numbered(kRefused)).Get().status();
    EXPECT_TRUE(Is(refusal, Code::kNotFound, "no such thing"));
    EXPECT_EQ(refusal.GetPayload(kPayloadUrl), absl::Cord("detail"));

    const Attachment attachments[] = {{Holding("cargo", Memory::kPlain), Access::kRead},
                                      {Blank(8, Memory::kPlain), Access::kWrite}};
    EXPECT_TRUE(IsOk(stub.Script(Numbered(kWithAttachments), {.attachments = attachments}).Get()));
    EXPECT_EQ(attachments[1].buffer.text(), "..cargo.");

    auto stream = FlowRpc::Stub(*channel_).Both();
    EXPECT_TRUE(IsOk(stream.Write(Numbered(7)).Get()));
    EXPECT_EQ(Must(stream.Read().Get()).value().number(), 7);
    EXPECT_TRUE(IsOk(stream.Finish().Get()));

    Future<Note> held = stub.Hold({});
    EXPECT_TRUE(Echoes(*channel_));  // So the held call has been sent.
    held.Cancel();
    EXPECT_TRUE(Is(held.Get(), Code::kCancelled));
    absl::SleepFor(pause_after_cancel_);
    EXPECT_TRUE(IsOk(stub.Script(Numbered(kLast)).Get()));
  }

  using Conversation = void (Recorded::*)(int port);
  static constexpr std::pair<const char*, Conversation> kConversations[] = {
      {"rejection.txt", &Recorded::ConnectAndBeRejected},
      {"calls.txt", &Recorded::MakeEveryKindOfCall}};

  static Transcript Version1(const char* name) {
    return LoadTranscript(SourceDirectory() / "compat/protocol-1" / name);
  }

  EchoFlow flow_;
  const RawSocket listener_{Must(internal::tcp::ListenOn(RawSocket::Loopback(0), 1))};

  // In a recording, the answer to a cancel comes before the next request, so that replays agree.
  absl::Duration pause_after_cancel_;
};
DARPC_INSTANTIATE(Recorded, (std::vector<Network>{{"Tcp", Transport::kTcp, "127.0.0.1"}}));

TEST_P(Recorded, ServerAnswersAClientOfVersion1) {
  StartServer();
  for (const auto& [name, converse] : kConversations) {
    SCOPED_TRACE(name);
    Play(Version1(name), Side::kClient, RawSocket::To(server_->port()));
  }
}

TEST_P(Recorded, ClientCallsAServerOfVersion1) {
  for (const auto& [name, converse] : kConversations) {
    SCOPED_TRACE(name);
    const std::jthread server([this, transcript = Version1(name)] {
      const RawSocket client = listener_.Accept();
      Play(transcript, Side::kServer, client);
      if (!HasFailure()) client.ReadToEnd();
    });
    (this->*converse)(listener_.port());
    channel_.reset();
  }
}

// Not a test: it writes the files for a new version into the working directory.
TEST_P(Recorded, DISABLED_Record) {
  StartServer();
  pause_after_cancel_ = absl::Milliseconds(100);
  for (const auto& [name, converse] : kConversations) {
    const std::jthread relay([this, file = name] {
      const RawSocket client = listener_.Accept();
      SaveTranscript(RelayAndRecord(client, RawSocket::To(server_->port())), file);
    });
    (this->*converse)(listener_.port());
  }
}

}  // namespace
}  // namespace darpc::test
