#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "darpc/worker_pool.h"
#include "src/protocol/server_endpoint.h"
#include "src/server/call_context.h"
#include "src/server/call_context_pool.h"
#include "src/server/call_queue.h"
#include "src/server/scheduler.h"

namespace darpc::internal {

class Reactor;
class Session;

// Takes one connection's calls from their arrival to their answers. A call is queued when it
// arrives, which is quick and runs none of the application's code. Its handler runs when the
// Scheduler gives the connection a turn, which on a core that keeps up is later in the same round.
// The Session owns it, and only the Loop's holder may call it.
class CallRunner final : private Scheduler::Flow {
 public:
  // `native` is `wire` again if that speaks darpc's protocol, and is otherwise null.
  CallRunner(Reactor& reactor, Session& session, ServerProtocol& wire, ServerEndpoint* native);

  // Handlers start only between `Open` and `StopStarting`.
  void Open();
  void StopStarting();

  // These pass on the ServerProtocol's events.
  void OnRequest(const IncomingCall& call);
  void OnCancel(Ticket ticket);
  void OnUncongested() { Unblock(); }
  void OnClosing();

  // Call this before closing the connection, so that the client learns which calls have not run.
  void UnacceptWaiting();

  // These run from the ready queue.
  void OnDeferredAnswer(CallContext& context, const absl::Status& status);
  void NotifyCancelled(Ticket ticket);

  // Says whether every call has been answered.
  bool idle() const { return queue_.empty() && deferred_.empty() && codec_jobs_ == 0; }

  // Returns the method of any one unanswered deferred call, or an empty string.
  std::string_view AnyDeferredMethod() const;

 private:
  using Call = std::unique_ptr<CallContext>;

  // Arrival, in call_runner.cc.
  [[gnu::noinline]] void OnRequestSlow(const IncomingCall& call);
  bool ShouldShedOnArrival(const IncomingCall& call, const BoundMethod& method) const;
  void ParseAndEnqueue(Call context, Bytes request);
  void Enqueue(Call context);
  Call Dequeue(CallContext& context);
  [[gnu::cold, gnu::noinline]] void RefuseMismatch(const IncomingCall& call,
                                                   const BoundMethod* method);
  [[gnu::cold, gnu::noinline]] void RefuseUnparsable(Call context, Parsed failure);
  void Refuse(Call context, const absl::Status& why);

  // The start, in call_runner.cc.
  size_t waiting() const override { return queue_.size(); }
  void RunTurn() override;
  [[gnu::noinline]] bool PrepareToStart(CallContext& context);

  bool MustWaitForReplyRoom(CallContext& context);
  bool ParseKeptRequest(CallContext& context);
  absl::Status RunHandler(CallContext& context);
  void Run(Call context);
  void Block();
  void Unblock();
  void Cancel(CallContext& context);

  // The answer, in call_runner_answers.cc.
  [[gnu::noinline]] void AddDeferred(Call context, const absl::Status& status);
  void AnswerDeferred(Ticket ticket, const absl::Status& status);
  void Answer(Call context, const absl::Status& status);
  static void SendSmallReply(auto& wire, CallContext& context, size_t size);
  [[gnu::noinline]] void AnswerSlow(Call context, const absl::Status& status, size_t size);
  absl::Status CheckReply(const CallContext& context, size_t size);
  void SendAnswer(Call context, absl::Status status, size_t size, MessageBuffer large_reply);

  // Returns the threads that should work on a message of this size, or null if the core should.
  const WorkerPool* CodecFor(size_t size) const;
  void OnCodecJobDone();

  Reactor& reactor_;
  Session& session_;
  ServerProtocol& wire_;
  ServerEndpoint* const native_;  // A plain reply goes through it, without a virtual call.
  Loop& loop_;
  Scheduler& scheduler_;
  CallContextPool& contexts_;
  const std::vector<ServerInterceptor>& interceptors_;
  const bool intercepted_ = !interceptors_.empty();
  // Below this many deferred calls, a start is not checked against the limit.
  const size_t few_deferred_;

  MethodId last_id_ = {};  // A client often calls one unary method many times in a row.
  const BoundMethod* last_method_ = nullptr;

  CallQueue queue_;
  // Its handler is on the stack, or its request is with the codec.
  CallContext* running_ = nullptr;
  absl::flat_hash_map<Ticket, Call> deferred_;
  const std::shared_ptr<CoroutineFlow> coroutines_ = std::make_shared<CoroutineFlow>();

  bool open_ = false;
  bool blocked_ = true;  // The first call in the queue may not start yet.
  int codec_jobs_ = 0;   // The connection's calls wait for these, and so keep their order.
  Timer retry_timer_{[this] { Unblock(); }};
  TimePoint awaits_reply_room_since_ = kNever;
  uint64_t releases_seen_ = 0;
  bool had_large_reply_ = false;
};

// This and the next function are inline because they are on the path of every call.
[[gnu::always_inline]] inline void CallRunner::Answer(Call context, const absl::Status& status) {
  const Message* const reply = context->reply();
  const size_t size = reply != nullptr ? reply->ByteSizeLong() : 0;
  const bool plain = status.ok() && reply != nullptr && native_ != nullptr &&
                     native_->IsSmall(size) && context->has_bare_answer() && reply->IsInitialized();
  if (!plain) return AnswerSlow(std::move(context), status, size);
  SendSmallReply(*native_, *context, size);
  CallContextPool::Return(std::move(context), size);
}

[[gnu::always_inline]] inline void CallRunner::SendSmallReply(auto& wire, CallContext& context,
                                                              size_t size) {
  context.CountAnswer(absl::StatusCode::kOk);
  std::byte* const slot = wire.Reply(context.ticket(), size);
  if (slot != nullptr && context.reply() != nullptr) Serialize(*context.reply(), slot);
}

}  // namespace darpc::internal
