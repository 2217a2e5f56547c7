// A client and a server in raw verbs, for testing the simulation itself.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tests/support/simnic/simnic.h"

namespace darpc::simnic {

inline constexpr int kAllAccess =
    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;

// A copy of an rdma_cm event, which has been acknowledged.
struct Event {
  rdma_cm_event_type type = {};
  int status = 0;
  rdma_cm_id* id = nullptr;
  rdma_conn_param param = {};
  std::string data;
};

// The fields of a work completion that are valid even after a failure.
struct Outcome {
  uint64_t wr_id;
  ibv_wc_status status = IBV_WC_SUCCESS;

  bool operator==(const Outcome&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Outcome& outcome);
using Outcomes = std::vector<Outcome>;
using EventTypes = std::vector<rdma_cm_event_type>;
using AsyncEventTypes = std::vector<ibv_event_type>;

// One side of a connection. Request n uses slot n of its registered memory.
struct Side {
  static constexpr size_t kSlotBytes = 128;
  static constexpr size_t kSlots = 32;

  Side();
  Side(const Side&) = delete;
  Side& operator=(const Side&) = delete;
  ~Side();

  rdma_cm_id* NewId() const;
  // Makes the PD, MR, completion channel and CQ on the device of `id`.
  void CreateResources();
  int CreateQp();
  // Destroys the QP and the id.
  void DestroyId();

  // These do not wait. The first fails the test if there is no event.
  Event NextEvent() const;
  EventTypes Events() const;

  char* slot(uint64_t n) { return &memory.at(n % kSlots * kSlotBytes); }
  std::string Text(uint64_t n, size_t length) { return {slot(n), length}; }
  // These build a signalled request, whose one SGE lasts as long as this object.
  ibv_send_wr MakeSend(uint64_t n, std::string_view text);
  ibv_send_wr MakeTransfer(ibv_wr_opcode opcode, uint64_t n, Side& peer, uint32_t length);
  int Post(ibv_send_wr wr) const;
  int Send(uint64_t n, std::string_view text, unsigned flags = IBV_SEND_SIGNALED);
  int Receive(uint64_t n, uint32_t length = kSlotBytes);

  std::vector<ibv_wc> PollWcs() const;
  Outcomes Poll() const;
  // Sleeps on the completion channel until there have been `count` completions.
  Outcomes Await(size_t count) const;
  // Fetches and acknowledges the completion events, and counts them.
  int Notifications() const;

  // Change these before the calls that use them.
  ibv_qp_cap cap = {4, 4, 1, 1, 0};
  int cq_entries = 31;
  int access = kAllAccess;
  rdma_conn_param param = {};

  rdma_event_channel* events = nullptr;
  rdma_cm_id* id = nullptr;
  ibv_pd* pd = nullptr;
  ibv_mr* mr = nullptr;
  ibv_comp_channel* channel = nullptr;
  ibv_cq* cq = nullptr;
  std::string memory = std::string(kSlots * kSlotBytes, '.');
  std::array<ibv_sge, kSlots> sges = {};
};

// Resets the simulation when it is made, and again when it ends, which reports any leak.
struct Simulation {
  explicit Simulation(Profile profile) { Reset(profile); }
  ~Simulation() { Reset(Profile::kMlx5); }
};

// A client and a server on a fresh simulation. Each step first runs the earlier steps, unless the
// test already has.
struct ConnectionPair {
  explicit ConnectionPair(Profile profile) : simulation(profile) {}
  ~ConnectionPair();

  void Listen(const char* host = kDevice0Address, int backlog = 8);
  // Leaves the client with a route and a QP.
  void Route(const char* host = kDevice0Address);
  // Leaves the server with the new id and a QP. Returns the CONNECT_REQUEST.
  Event Request();
  // Returns the client's ESTABLISHED.
  Event Accept();
  // Leaves both sides connected, with no event pending.
  void Connect();

  uint16_t port() const;

  Simulation simulation;
  Side client;
  Side server;
  rdma_cm_id* listener = nullptr;
};

int Bind(rdma_cm_id* id, const char* host, uint16_t port = 0);
int Resolve(rdma_cm_id* id, const char* host, uint16_t port);
bool IsReadable(int fd);
// Fetches and acknowledges the device's asynchronous events.
AsyncEventTypes AsyncEvents(ibv_context* context);
// errno if an rdma_cm call has failed; otherwise 0.
inline int ErrorOf(int result) { return result == -1 ? errno : 0; }

class ProfileTest : public testing::TestWithParam<Profile> {
 protected:
  static bool iwarp() { return GetParam() == Profile::kIwarp; }
  // What a post returns for this errno value.
  static int PostError(int error) { return iwarp() ? -error : error; }

  ConnectionPair pair_{GetParam()};
  Side& client_ = pair_.client;
  Side& server_ = pair_.server;
};

#define SIMNIC_RUN_ON_EACH_PROFILE(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(kProfiles), testing::PrintToStringParamName())

}  // namespace darpc::simnic
