#pragma once

#include <cstddef>
#include <vector>

#include "src/transport/tcp/stream_socket.h"

namespace darpc::internal::tcp {

// Ends a connection so that the peer gets all that was sent, and then `final_bytes`. A plain close
// would not do: input that is unread, or yet to come, turns it into a reset, which discards output.
// If the peer has not hung up within a second, the connection is reset.
//
// Only the manager thread may call it. It returns at once.
void HangUp(StreamSocket socket, std::vector<std::byte> final_bytes);

}  // namespace darpc::internal::tcp
