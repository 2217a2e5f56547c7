#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "absl/status/status.h"
#include "darpc/core.h"
#include "darpc/region.h"
#include "darpc/state.h"
#include "darpc/transport.h"

namespace darpc {

// One client's connection, as the server's hooks and handlers see it. The server owns it. It is
// valid from the accept hook until the close hook returns, or until the accept hook rejects it.
// The state and grants belong to the connection's core; everything else may be used from any
// thread.
class Connection : public StateHolder {
 public:
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Unique among all the connections that this server ever has.
  virtual uint64_t id() const = 0;
  virtual const Peer& peer() const = 0;
  virtual Transport transport() const = 0;

  // The local queue pair's number, as `rdma resource show qp` lists it. Empty unless on rdma.
  virtual std::optional<uint32_t> queue_pair_number() const = 0;

  // The client's `ChannelOptions::greeting`. Any bytes; not to be trusted.
  virtual std::string_view greeting() const = 0;

  // The name of the key that the client has proved. Empty if the server has no keys.
  virtual std::string_view key_name() const = 0;

  // The core that runs this connection, and all of the server's.
  virtual const Core& core() const = 0;
  virtual std::span<const Core> cores() const = 0;

  // For the accept hook alone: has the connection run on `cores()[index]`, whatever the client
  // asked for. If that is another core, the client connects once more, which it does not notice,
  // and the other hooks and the handlers get a new Connection with this one's id, greeting and
  // state.
  virtual absl::Status ChooseCore(int index) = 0;

  // Opens `buffer` to this client, whose `Region::Open` takes the Grant's handle. Call it on the
  // connection's core. A connection can have 65,536 grants.
  virtual absl::StatusOr<Grant> GrantAccess(Buffer buffer, Access access) = 0;

  // Ends the connection soon after the running hook or handler returns. Unanswered calls, and
  // answers that are still going out in pieces, are cancelled here, and fail at the client with
  // UNAVAILABLE and the text of `reason`. The close hook gets `reason` itself. Only the first call
  // counts.
  virtual void Close(absl::Status reason) = 0;

 protected:
  Connection() = default;
  ~Connection() = default;
};

}  // namespace darpc
