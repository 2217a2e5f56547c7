#include "tests/transports/verbs/call_auditor.h"

#include <algorithm>

#include "gtest/gtest.h"
#include "tests/support/checks.h"

namespace darpc::test {
namespace {

// A connection's state, from its open hook on.
struct ConnectionRecord {
  bool over = false;
};

bool IsOpen(const Connection& connection) {
  const ConnectionRecord* record = connection.state<ConnectionRecord>();
  return record != nullptr && !record->over;
}

// Number 0 is left for requests that the plan does not list.
Note NoteOf(const PlannedCall& call) {
  return Numbered(call.number + 1, std::string(call.size, static_cast<char>(call.number)));
}

bool IsNoteOf(const Note& note, const PlannedCall& call) {
  const Note expected = NoteOf(call);
  return note.number() == expected.number() && note.data() == expected.data();
}

}  // namespace

CallAuditor::CallAuditor(const FaultPlan& plan) : calm_(plan.calm), entries_(plan.call_count) {
  for (const std::vector<PlannedStep>& steps : plan.threads) {
    for (const PlannedStep& step : steps) {
      for (const PlannedCall& call : step.calls) entries_[call.number].call = call;
    }
  }
}

// The callers' side.

Future<Note> CallAuditor::Start(const Channel& channel, const PlannedCall& call) const {
  const ProbeRpc::Stub stub(channel);
  switch (call.handler) {
    case PlannedCall::Handler::kImmediate:
      return stub.Echo(NoteOf(call), call.options);
    case PlannedCall::Handler::kDeferred:
      return stub.Hold(NoteOf(call), call.options);
    case PlannedCall::Handler::kIdempotent:
      return stub.HoldIdempotent(NoteOf(call), call.options);
    case PlannedCall::Handler::kParked:
      return stub.Script(NoteOf(call), call.options);
    case PlannedCall::Handler::kAttached:
      return bulk_auditor_->Attach(channel, call, NoteOf(call));
    case PlannedCall::Handler::kGranting:
      return bulk_auditor_->UseGrant(channel, call, NoteOf(call));
    case PlannedCall::Handler::kStreaming:
      return BulkAuditor::Stream(channel, call, NoteOf(call));
  }
  return {};
}

void CallAuditor::Complete(const PlannedCall& call, const absl::StatusOr<Note>& outcome) {
  EXPECT_TRUE(!outcome.ok() || IsNoteOf(*outcome, call)) << "wrong reply to call " << call.number;
  const internal::MutexLock lock(mutex_);
  ++entries_[call.number].completions;
  entries_[call.number].outcome = outcome.status();
}

bool CallAuditor::AllComplete() const {
  const internal::MutexLock lock(mutex_);
  return std::ranges::all_of(entries_, [](const Entry& entry) {
    return entry.completions > 0 || entry.call.caller == PlannedCall::Caller::kDrops;
  });
}

// The servers' side.

ServerHooks CallAuditor::Hooks() {
  const auto open = [this](Connection& connection) {
    EXPECT_EQ(connection.state<ConnectionRecord>(), nullptr) << "a connection was opened twice";
    connection.EmplaceState<ConnectionRecord>();
    const internal::MutexLock lock(mutex_);
    ++open_connections_;
  };
  const auto close = [this](Connection& connection, const absl::Status&) {
    EXPECT_TRUE(IsOpen(connection)) << "a connection was closed that was not open";
    connection.EmplaceState<ConnectionRecord>().over = true;
    const internal::MutexLock lock(mutex_);
    --open_connections_;
  };
  return {.open = open, .close = close};
}

absl::Status CallAuditor::Echo(Context& context, const Note& request, Note& reply) {
  EXPECT_TRUE(IsOpen(context.connection())) << "a handler ran outside its connection's hooks";
  reply = request;
  if (request.number() == 0) return absl::OkStatus();
  internal::MutexLock lock(mutex_);
  Entry& entry = entries_.at(request.number() - 1);
  EXPECT_TRUE(IsNoteOf(request, entry.call)) << "garbled request of call " << entry.call.number;
  ++entry.runs;
  const absl::Duration work = entry.call.work;
  lock.Unlock();
  absl::SleepFor(work);
  return absl::OkStatus();
}

absl::Status CallAuditor::Hold(Context& context, const Note& request, Note& reply) {
  const absl::Status status = Echo(context, request, reply);
  const internal::MutexLock lock(mutex_);
  deferred_.push_back(context.Defer());
  call_deferred_.notify_one();
  return status;
}

absl::Status CallAuditor::HoldIdempotent(Context& context, const Note& request, Note& reply) {
  return Hold(context, request, reply);
}

absl::Status CallAuditor::Script(Context& context, const Note& request, Note& reply) {
  context.OnCancel([responder = context.Defer()]() mutable { responder.Finish(); });
  return Echo(context, request, reply);
}

void CallAuditor::AnswerDeferredCalls(const std::stop_token& stop) {
  const auto has_call = [this]()
                            ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !deferred_.empty(); };
  const internal::MutexLock lock(mutex_);
  while (call_deferred_.wait(mutex_, stop, has_call)) {
    deferred_.back().Finish();  // Newest first, so that replies overtake each other.
    deferred_.pop_back();
  }
}

// The audit.

void CallAuditor::Audit() const {
  const internal::MutexLock lock(mutex_);
  EXPECT_EQ(open_connections_, 0) << "the open and close hooks do not pair up";
  for (const Entry& entry : entries_) Audit(entry);
}

void CallAuditor::Audit(const Entry& entry) const {
  const PlannedCall& call = entry.call;
  const auto which = [&] {
    return testing::Message() << "call " << call.number << ", which ended with " << entry.outcome;
  };
  if (call.handler != PlannedCall::Handler::kIdempotent) {
    EXPECT_LE(entry.runs, 1) << which();
  }
  if (call.caller == PlannedCall::Caller::kDrops) return;

  EXPECT_EQ(entry.completions, 1) << which();
  if (!MayHaveRun(entry.outcome)) {
    EXPECT_EQ(entry.runs, 0) << which();
  }
  const bool timed = call.options.timeout != absl::InfiniteDuration();
  switch (entry.outcome.code()) {
    case absl::StatusCode::kOk:
      EXPECT_GE(entry.runs, 1) << which();
      break;
    case absl::StatusCode::kDeadlineExceeded:
      EXPECT_TRUE(timed) << which();
      break;
    case absl::StatusCode::kCancelled:
      EXPECT_TRUE(!calm_ || call.caller == PlannedCall::Caller::kCancels) << which();
      break;
    case absl::StatusCode::kResourceExhausted:
      EXPECT_TRUE(!calm_ || call.options.refuse_when_full || (timed && IsShed(entry.outcome)))
          << which();
      break;
    case absl::StatusCode::kUnavailable:
      EXPECT_FALSE(calm_) << which();
      break;
    default:
      ADD_FAILURE() << "no fault accounts for " << which();
  }
}

}  // namespace darpc::test
