// What travels beside the messages: metadata both ways, and the payloads of a status.

#include "absl/strings/cord.h"
#include "tests/support/network_test.h"

namespace darpc::test {
namespace {

class CallMetadata : public NetworkTest {
 protected:
  // The handler sends back what it gets, and fails if the request has a number.
  CallMetadata() {
    service_.SetScript([](Context& context, const Note& request, Note&) {
      context.reply_metadata() = context.metadata();
      return request.number() == 0 ? absl::OkStatus() : absl::AbortedError("as asked");
    });
  }

  static Metadata OfSize(size_t bytes) { return {{"k", std::string(bytes - 9, 'v')}}; }

  static absl::Status WithPayload(const std::string& payload) {
    absl::Status status = absl::NotFoundError("gone");
    status.SetPayload("type.example/Detail", absl::Cord(absl::string_view(payload)));
    return status;
  }
};
DARPC_INSTANTIATE(CallMetadata, Networks());

TEST_P(CallMetadata, AnyBytesGoBothWaysWithAReplyOrAnErrorAndStayWithTheirCall) {
  Start();
  const Metadata sent = {{"a", "1"}, {"", ""}, {"a", std::string_view("\0\xff\n", 3)}};
  Metadata back;
  EXPECT_TRUE(IsOk(stub_->Script({}, {.metadata = &sent, .reply_metadata = &back}).Get()));
  EXPECT_EQ(back, sent);
  EXPECT_EQ(back.Find("a"), "1");

  EXPECT_TRUE(IsOk(stub_->Script({}, {.reply_metadata = &back}).Get()));
  EXPECT_TRUE(back.empty());

  Future<Note> failing = stub_->Script(Numbered(1), {.metadata = &sent, .reply_metadata = &back});
  EXPECT_TRUE(Is(failing.Get(), Code::kAborted));
  EXPECT_EQ(back, sent);
}

TEST_P(CallMetadata, UpToTheLimitPassesTheSmallestQueuesManyAtATime) {
  channel_options_.link.slot_size = 256;
  channel_options_.link.receive_queue_depth = server_options_.link.receive_queue_depth = 3;
  Start();
  const size_t sizes[] = {9, 215, 216, 217, 4096, Metadata::kMaxBytes - 1, Metadata::kMaxBytes};
  std::vector<Metadata> back(std::size(sizes));
  std::vector<Future<Note>> calls;
  for (size_t i = 0; i < back.size(); ++i) {
    const Metadata sent = OfSize(sizes[i]);
    ASSERT_EQ(sent.byte_size(), sizes[i]);
    calls.push_back(stub_->Script({}, {.metadata = &sent, .reply_metadata = &back[i]}));
    calls.push_back(stub_->Echo({}));
  }
  EXPECT_TRUE(IsOk(WhenAll(std::move(calls)).Get()));
  for (size_t i = 0; i < back.size(); ++i) EXPECT_EQ(back[i], OfSize(sizes[i]));
}

TEST_P(CallMetadata, BeyondTheLimitFailsThatCallAloneWithBothSizes) {
  Start();
  const Metadata too_much = OfSize(Metadata::kMaxBytes + 1);
  const absl::Status unsent = stub_->Echo({}, {.metadata = &too_much}).Get().status();
  EXPECT_TRUE(Is(unsent, Code::kResourceExhausted, "8193 bytes, and the limit is 8192"));
  EXPECT_FALSE(MayHaveRun(unsent));

  service_.SetScript([&](Context& context, const Note&, Note&) {
    context.reply_metadata() = too_much;
    return absl::OkStatus();
  });
  EXPECT_TRUE(Is(stub_->Script({}).Get(), Code::kResourceExhausted, "the reply's metadata"));
  EXPECT_TRUE(Echoes(*channel_));
}

TEST_P(CallMetadata, StatusPayloadsSurviveAndOversizedOnesAreLeftOutWithANote) {
  Start();
  service_.SetScript([](Context&, const Note& request, Note&) {
    return WithPayload(std::string(request.number(), '\0'));
  });
  EXPECT_EQ(stub_->Script(Numbered(8000)).Get().status(), WithPayload(std::string(8000, '\0')));
  EXPECT_TRUE(Is(stub_->Script(Numbered(9000)).Get(), Code::kNotFound, "payloads were left out"));
}

TEST_P(CallMetadata, RejectionKeepsItsPayloads) {
  server_options_.hooks.accept = [](Connection&) { return WithPayload("try elsewhere"); };
  Serve();
  EXPECT_EQ(Connect().status().GetPayload("type.example/Detail"), "try elsewhere");
}

// Otherwise a nested call that did not run would make the caller repeat a call whose handler did.
TEST_P(CallMetadata, HandlerThatPassesOnAnotherCallsErrorHasStillRun) {
  Start();
  absl::Status not_run = stub_->Echo({}, {.timeout = absl::ZeroDuration()}).Get().status();
  ASSERT_FALSE(MayHaveRun(not_run));
  service_.SetScript([&](Context&, const Note&, Note&) { return not_run; });
  EXPECT_TRUE(MayHaveRun(stub_->Script({}).Get().status()));
}

}  // namespace
}  // namespace darpc::test
