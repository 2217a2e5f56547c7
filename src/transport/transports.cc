#include "src/transport/transports.h"

#include "src/transport/shm/shm.h"
#include "src/transport/tcp/tcp.h"
#include "src/transport/verbs/verbs.h"

namespace darpc::internal {

std::span<const TransportFactory> Transports() {
  static constexpr TransportFactory kFactories[] = {
      {Transport::kShm, shm::Listen, shm::Connect},
      {Transport::kRdma, verbs::Listen, verbs::Connect},
      {Transport::kTcp, tcp::Listen, tcp::Connect},
  };
  return kFactories;
}

}  // namespace darpc::internal
