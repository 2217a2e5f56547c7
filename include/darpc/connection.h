#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "darpc/core.h"
#include "darpc/region.h"
#include "darpc/state.h"
#include "darpc/transport.h"

namespace darpc {

// One client's connection, as the server's hooks and handlers see it. The server owns it. It is
// valid from the accept hook until the close hook returns, or until the accept hook rejects it. The
// state and grants belong to the connection's core; any thread may use the rest.
class Connection : public StateHolder {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // The id is unique among all the connections that this server ever has.
  virtual uint64_t id() const = 0;
  virtual const Peer& peer() const = 0;
  virtual Transport transport() const = 0;
  virtual Protocol protocol() const = 0;

  // Says whether the connection uses TLS.
  virtual bool encrypted() const = 0;

  // Returns the local queue pair's number, as `rdma resource show qp` lists it. Only rdma has one.
  virtual std::optional<uint32_t> queue_pair_number() const = 0;

  // Returns the client's `ChannelOptions::greeting`. It may hold any bytes, so do not trust it.
  virtual std::string_view greeting() const = 0;

  // Returns the name of the key that the client proved, or of the token that it sent. It is empty
  // if the client needed neither.
  virtual std::string_view key_name() const = 0;

  // These return the core that runs this connection, and all of the server's cores.
  virtual const Core& core() const = 0;
  virtual std::span<const Core> cores() const = 0;

  // Runs the connection on `cores()[index]`, whatever the client asked for. Only the accept hook
  // may call this. If it names another core, the client's channel reconnects by itself, and the
  // other hooks and the handlers get a new Connection with the same id, greeting and state. A gRPC
  // client cannot be sent to another core, so for it that is UNIMPLEMENTED.
  virtual absl::Status ChooseCore(int index) = 0;

  // Opens `buffer` to this client, which passes the Grant's handle to `Region::Open`. Call this on
  // the connection's core. A connection can have 65,536 grants. For a gRPC client it is
  // UNIMPLEMENTED. A grant with a finite `term` ends by itself: when the client drops its Region,
  // or when the term is over.
  virtual absl::StatusOr<Grant> GrantAccess(Buffer buffer, Access access, absl::Duration term) = 0;
  absl::StatusOr<Grant> GrantAccess(Buffer buffer, Access access) {
    return GrantAccess(std::move(buffer), access, absl::InfiniteDuration());
  }

  // Ends the connection soon after the running hook or handler returns. Calls that are unanswered,
  // or whose answer is only partly sent, are cancelled and fail at the client with UNAVAILABLE and
  // the text of `reason`. The close hook gets `reason` itself. Only the first `Close` counts.
  virtual void Close(absl::Status reason) = 0;

 protected:
  Connection() = default;
  ~Connection() = default;
};

}  // namespace darpc
