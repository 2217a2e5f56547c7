#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "src/transport/common/link.h"
#include "src/transport/common/one_sided.h"
#include "src/transport/common/preamble.h"
#include "src/transport/verbs/connection.h"
#include "src/transport/verbs/work_id.h"

namespace darpc::internal::verbs {

// Posts a queue pair's READs and WRITEs, and manages the keys that open memory to the peer. A key
// belongs to a memory window that is bound to this queue pair or, between trusted peers, to the
// memory's own registration.
//
// Jobs start in order, as chains of work requests in the send-queue entries that the Connection
// keeps for this class. The job at the head may wait for the manager thread.
class OneSidedQueue final : public OneSided, public std::enable_shared_from_this<OneSidedQueue> {
 public:
  OneSidedQueue(Link& link, Connection& connection, LinkKey key, RemoteKey peer_probe_source);

  Keys keys() const override { return connection_.domain().keys(); }
  bool registering() const override { return waiting_; }
  Capacity capacity() const override { return connection_.move_capacity(); }
  absl::Duration grace() const override { return connection_.options().revoke_grace; }
  void Start(Move move, absl::AnyInvocable<void(bool moved)> done) override;
  void Open(Buffer buffer, Access access,
            absl::AnyInvocable<void(std::optional<RemoteKey>)> opened) override;
  void Revoke(RemoteKey key, Released released, Closure revoked) override;
  void Flush() override;

  // The Link calls this when the oldest `count` work requests have succeeded.
  void OnCompletion(size_t count);

  // After this the queue starts nothing, and keeps its Buffers until it is destroyed.
  void Stop() { stopped_ = true; }

 private:
  struct MoveJob {
    Move move;
    absl::AnyInvocable<void(bool moved)> done;
  };
  struct OpenJob {
    Buffer buffer;
    Access access;
    absl::AnyInvocable<void(std::optional<RemoteKey>)> opened;
  };
  struct RevokeJob {
    uint32_t key;
    Released released;
    Closure revoked;
  };
  using Job = std::variant<MoveJob, OpenJob, RevokeJob>;

  struct BoundWindow {
    Buffer buffer;
    ibv_mw* window;
  };

  struct Request {
    ibv_send_wr wr;
    ibv_sge range;
  };

  // Each returns false if the job has to wait for the manager.
  bool Begin(MoveJob& job);
  bool Begin(OpenJob& job);
  bool Begin(RevokeJob& job);

  std::optional<RegistrationCache::Region> RegionOf(const Buffer& buffer);
  bool NeedsWindow();
  void Bind(OpenJob& job, ibv_mr& region);

  void Append(const Request& request, Closure completed);
  void Signal();

  // Runs `work` on the manager thread. No job starts until `work` has passed a task to `Resume`,
  // and that task has run on the Loop.
  using Resume = absl::AnyInvocable<void(Closure)>;
  void AwaitManager(absl::AnyInvocable<void(Resume)> work);

  // Runs `task` in a later round.
  static void PostUnlessStopped(LoopInterface& loop, std::weak_ptr<OneSidedQueue> self,
                                Closure task);

  Link& link_;
  Connection& connection_;
  const std::shared_ptr<LoopInterface> loop_;
  const LinkKey key_;
  const RemoteKey peer_probe_source_;

  std::deque<Job> jobs_;
  std::vector<Request> chain_;  // `Flush` is about to post these.
  std::deque<Closure> posted_;  // Each runs when its work request has completed, unless it is null.

  // These describe the requests in `chain_` after the last that is signalled.
  struct {
    uint32_t count = 0;
    size_t bytes = 0;
    bool confirm = false;
  } unsignalled_;
  std::deque<ibv_mw*> spare_windows_;
  bool windows_refused_ = false;
  absl::flat_hash_map<uint32_t, BoundWindow> bound_windows_;  // The index is the remote key.
  bool waiting_ = false;
  bool stopped_ = false;
};

}  // namespace darpc::internal::verbs
