#include "tests/transports/verbs/bulk_auditor.h"

#include "tests/support/bytes.h"

namespace darpc::test {
namespace {

constexpr char kPoison = '#';

// Most are a few slots, and some more than a chunk.
std::string PayloadOf(uint64_t number) {
  return Pattern(number % 16 == 0 ? 300'000 : 1 + number * 997 % 9000, number);
}

Memory MemoryFor(uint64_t number) { return kMemories[number % std::size(kMemories)]; }

Task<Note> SendAttached(OtherRpc::Stub stub, Note request, CallOptions options, Buffer source,
                        Buffer sink) {
  const Attachment attachments[] = {{std::move(source)}, {sink, Access::kWrite}};
  options.attachments = attachments;
  absl::StatusOr<Note> reply = co_await stub.Next(request, options);
  EXPECT_TRUE(!reply.ok() || sink.text() == PayloadOf(request.number())) << "a push went wrong";
  co_return reply;
}

Task<Note> WriteAndReadBack(Channel channel, Note request, CallOptions options, Buffer back) {
  Metadata handle;
  options.reply_metadata = &handle;
  absl::StatusOr<Note> reply = co_await OtherRpc::Stub(channel).Next(request, options);
  if (!reply.ok()) co_return reply;
  const Region region = Must(Region::Open(channel, handle.Find("handle").value()));
  const Buffer payload = Holding(PayloadOf(request.number()), MemoryFor(request.number() / 3));
  absl::Status status = co_await region.Write(0, payload, options.timeout);
  if (status.ok()) status = co_await region.Read(0, back, options.timeout);
  EXPECT_TRUE(!status.ok() || back.text() == payload.text()) << "a region went wrong";
  co_return status.ok() || absl::IsFailedPrecondition(status) ? reply : status;
}

Task<Note> SendThrice(ClientReaderWriter<Note, Note> stream, Note request) {
  for (int i = 0; i < 3; ++i) static_cast<void>(co_await stream.Write(request));
  stream.CloseWrites().Detach();
  for (int echoes = 0;; ++echoes) {
    const absl::StatusOr<std::optional<Note>> echo = co_await stream.Read();
    if (!echo.ok()) co_return echo.status();
    EXPECT_TRUE(echo->has_value() ? (*echo)->data() == request.data() : echoes == 3);
    if (!echo->has_value()) co_return request;
  }
}

}  // namespace

Buffer BulkAuditor::Lend(std::string bytes, uint64_t number) {
  const Buffer buffer = Holding(std::move(bytes), MemoryFor(number));
  const internal::MutexLock lock(mutex_);
  ++lent_;
  return buffer.Lend([self = shared_from_this(), buffer] {
    Fill(buffer, std::string(buffer.size(), kPoison));
    const internal::MutexLock held(self->mutex_);
    self->poisoned_.push_back(buffer);
  });
}

// The callers' side.

Future<Note> BulkAuditor::Attach(const Channel& channel, const PlannedCall& call,
                                 const Note& request) {
  const std::string payload = PayloadOf(request.number());
  return SendAttached(OtherRpc::Stub(channel), request, call.options, Lend(payload, call.number),
                      Lend(std::string(payload.size(), '.'), call.number / 3));
}

Future<Note> BulkAuditor::UseGrant(const Channel& channel, const PlannedCall& call,
                                   const Note& request) {
  return WriteAndReadBack(channel, request, call.options,
                          Lend(std::string(PayloadOf(request.number()).size(), '.'), call.number));
}

Future<Note> BulkAuditor::Stream(const Channel& channel, const PlannedCall& call,
                                 const Note& request) {
  return SendThrice(FlowRpc::Stub(channel).Both(call.options), request);
}

// The servers' side.

absl::Status BulkAuditor::Bulk::Next(Context& context, const Note& request, Note& reply) {
  absl::Status status = bulk_auditor.echo_(context, request, reply);
  const uint64_t number = request.number();
  if (context.attachments().empty()) {
    const absl::StatusOr<std::string> handle =
        bulk_auditor.GrantInTurn(context.connection(), number);
    if (handle.ok()) context.reply_metadata().Add("handle", *handle);
    co_return handle.status();
  }
  const Buffer local = bulk_auditor.Lend(std::string(PayloadOf(number).size(), '.'), number / 9);
  status = co_await context.attachments()[0].Read(0, local);
  if (!status.ok()) co_return status;
  EXPECT_TRUE(local.text() == PayloadOf(number)) << "a pull went wrong";
  co_return co_await context.attachments()[1].Write(0, local);
}

// Each grant revokes the one before it, which may be in use.
absl::StatusOr<std::string> BulkAuditor::GrantInTurn(Connection& connection, uint64_t number) {
  absl::StatusOr<Grant> grant = connection.GrantAccess(
      Lend(std::string(PayloadOf(number).size(), '.'), number / 9), Access::kReadWrite);
  if (!grant.ok()) return grant.status();
  std::string handle = grant->handle();
  const internal::MutexLock lock(mutex_);
  std::swap(latest_grant_, *grant);
  return handle;
}

absl::Status BulkAuditor::Flow::Both(Context& context, Reader<Note>& requests,
                                     Writer<Note>& replies) {
  for (bool first = true;; first = false) {
    const absl::StatusOr<std::optional<Note>> request = co_await requests.Read();
    if (!request.ok() || !request->has_value()) co_return request.status();
    Note reply = **request;
    absl::Status status = first ? bulk_auditor.echo_(context, **request, reply) : absl::OkStatus();
    if (status.ok()) status = co_await replies.Write(reply);
    if (!status.ok()) co_return status;
  }
}

void BulkAuditor::Audit() {
  internal::MutexLock lock(mutex_);
  std::optional<Grant> grant = std::move(latest_grant_);
  lock.Unlock();
  grant.reset();  // Releasing its buffer takes the lock.
  EXPECT_TRUE(Eventually([this] {
    const internal::MutexLock held(mutex_);
    return poisoned_.size() == lent_;
  })) << "a buffer was never released";
  EXPECT_TRUE(Eventually([] { return simnic::LiveResources().qps == 0; }));
  lock.Lock();
  const std::vector<Buffer> poisoned = std::move(poisoned_);
  lock.Unlock();
  for (const Buffer& buffer : poisoned) {
    EXPECT_EQ(buffer.text().find_first_not_of(kPoison), std::string::npos)
        << "a buffer was written to after its release";
  }
}

}  // namespace darpc::test
