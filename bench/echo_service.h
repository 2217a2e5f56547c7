#pragma once

#include "echo.darpc.h"

namespace darpc::bench {

// A stamp is a number in the first, middle and last bytes of a buffer. Comparing all of a megabyte
// would take as long as moving it.
void Stamp(const Buffer& buffer, uint64_t number);
bool HasStamp(const Buffer& buffer, uint64_t number);

class EchoService final : public EchoRpc::Service {
 public:
  absl::Status Echo(Context& context, const Payload& request, Payload& reply) override;
  absl::Status Move(Context& context, const Order& order, Order& reply) override;
  absl::Status Work(Context& context, const Order& order, Order& reply) override;
  absl::Status Stall(Context& context, const Order& order, Order& reply) override;
};

}  // namespace darpc::bench
