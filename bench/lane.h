#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

#include "bench/report.h"
#include "echo.darpc.h"

namespace darpc::bench {

// The messages of one echo after another.
class Lane {
 public:
  explicit Lane(int size) { request_.set_data(std::string(size, 'x')); }

  void Send(const EchoRpc::Stub& stub, uint64_t number) {
    std::string& data = *request_.mutable_data();
    std::memcpy(data.data(), &number, std::min(data.size(), sizeof number));
    outcome_ = stub.Echo(request_, &reply_);
  }

  bool Ready() { return outcome_.Ready(); }

  // Waits for the reply, and counts it as a call if it equals the request.
  void Collect(Report& report) {
    absl::Status status = outcome_.Get();
    if (status.ok() && reply_.data() != request_.data()) {
      status = absl::DataLossError("a reply differs from its request");
    }
    ++(status.ok() ? report.calls : report.errors);
    if (!status.ok()) report.first_error.Update(status);
  }

 private:
  Payload request_;
  Payload reply_;
  Future<void> outcome_;
};

}  // namespace darpc::bench
