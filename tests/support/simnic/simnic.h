// Controls the simulated NIC, which a test executable links in place of libibverbs and librdmacm.
// There is one simulation in a process. Any thread may call any function here.

#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace darpc::simnic {

// ---- The simulated host ----

// The kind of both devices. README.md lists what sets each apart.
enum class Profile { kMlx5, kIwarp, kMinimal, kBroadcom, kIntelRoce };

// The last two differ from the first only in their windows and limits, so most tests leave them
// out.
inline constexpr std::array kProfiles = {Profile::kMlx5, Profile::kIwarp, Profile::kMinimal};
inline constexpr std::array kAllProfiles = {Profile::kMlx5, Profile::kIwarp, Profile::kMinimal,
                                            Profile::kBroadcom, Profile::kIntelRoce};

// Returns a name such as "Mlx5", which is fit for a parameterised test.
std::string_view Name(Profile profile);
std::ostream& operator<<(std::ostream& out, Profile profile);

// Devices are numbered 0 and 1, and named sim_0 and sim_1. A connection to a device's address has
// both of its ends on that device, unless the client is bound to the other.
inline constexpr int kDeviceCount = 2;
inline constexpr char kDevice0Address[] = "192.0.2.1";
inline constexpr char kDevice0AddressV6[] = "2001:db8::1";
inline constexpr char kDevice1Address[] = "198.51.100.1";

// Addresses that fail. Loopback resolves like kNoDeviceAddress; any address not named here gives
// ADDR_ERROR with -ETIMEDOUT, as a neighbour that does not answer would.
inline constexpr char kUnroutableAddress[] = "203.0.113.1";  // ADDR_ERROR, -ENETUNREACH.
inline constexpr char kNoDeviceAddress[] = "203.0.113.2";    // ADDR_ERROR, -ENODEV; bind: ENODEV.
inline constexpr char kNoPathAddress[] = "203.0.113.3";      // ROUTE_ERROR, -EHOSTUNREACH.
inline constexpr char kBlackHoleAddress[] = "203.0.113.4";   // Resolves; never answers a connect.

// Starts afresh: no faults, counts or violations, and both devices healthy. An object that is still
// alive fails the running test with Rule::kLeak. Until the first call the profile is kMlx5.
void Reset(Profile profile);

// ---- Rules ----

// README.md states each rule.
enum class Rule {
  kBadArgument,
  kCallOrder,
  kUseAfterDestroy,
  kDestroyOrder,
  kLeak,
  kUnackedEvent,
  kExcessAck,
  kRawEventRead,
  kWrongDevice,
  kDeviceLimit,
  kPrivateDataTooLong,
  kReadDepth,
  kSendBeforeConnected,
  kPassiveSideSendsFirst,
  kUnsupportedOpcode,
  kTooManySges,
  kEmptySge,
  kInlineMisuse,
  kMessageTooLong,
  kSendQueueOverrun,
  kNoSignalledSend,
  kReceiveQueueOverrun,
  kNoReceivePosted,
  kReceiveTooSmall,
  kCqTooSmall,
  kCqOverrun,
  kBufferChanged,
  kLocalKey,
  kLocalAccess,
  kRemoteAccess,
  kWindowMisuse,
  kUnmappedWhileRegistered,
};
std::ostream& operator<<(std::ostream& out, Rule rule);

struct Violation {
  Rule rule;
  std::string message;
};
std::ostream& operator<<(std::ostream& out, const Violation& violation);

// Every violation since Reset, oldest first. A violation also fails the running test.
std::vector<Violation> Violations();

// Until Reset, violations are recorded without failing the test. For tests that break a rule on
// purpose.
void TolerateViolations();

// ---- Observation ----

struct Resources {
  size_t ids = 0;  // The id of a connect request counts once its event has been fetched.
  size_t event_channels = 0;
  size_t pds = 0;
  size_t mrs = 0;
  size_t registered_bytes = 0;
  size_t cqs = 0;
  size_t completion_channels = 0;
  size_t qps = 0;

  bool operator==(const Resources&) const = default;
};
std::ostream& operator<<(std::ostream& out, const Resources& resources);
Resources LiveResources();

// The numbers of the live queue pairs, oldest first. No two share a number, even across devices.
std::vector<uint32_t> LiveQpNumbers();

// Counts the receives that are posted on the queue pair and not yet filled.
uint64_t PostedReceivesOf(uint32_t qp_num);

// Whether the peer of this queue pair could read or write `byte` by guessing a registration's key.
bool IsOpenToGuessing(uint32_t qp_num, const std::byte* byte);

// Totals since Reset, over both devices and both ends of every connection.
struct Counters {
  uint64_t post_send_calls = 0;  // Doorbells.
  uint64_t sends = 0;            // SEND requests; the next two count subsets of them.
  uint64_t signalled_sends = 0;
  uint64_t inline_sends = 0;
  uint64_t reads = 0;
  uint64_t writes = 0;
  uint64_t binds = 0;
  uint64_t registrations = 0;
  uint64_t relaxed_registrations = 0;
  uint64_t window_allocations = 0;  // It counts the attempts.
  uint64_t send_completions = 0;    // It counts those of every kind of request in a send queue.
  uint64_t sent_bytes = 0;          // By SENDs.
  uint64_t post_recv_calls = 0;
  uint64_t receives = 0;
  uint64_t reposts_before_answer = 0;  // Posts of receives between an arrival and the next SEND.
  uint64_t cqs_created = 0;
  uint64_t most_qps_on_one_cq = 0;
  uint64_t arming_races = 0;     // Those of RaceArming that have been run.
  uint64_t faults_injected = 0;  // Random faults, and scripted failures of calls.
};
Counters GetCounters();

// Returns the locked memory of one device's registrations and queues.
size_t PinnedBytes(int device);

// Whether this thread is running the simulation's code, so that a test can exclude its cost.
bool IsInside();

struct ConnectionParameters {
  int retry_count = 0;
  int rnr_retry_count = 0;
  int initiator_depth = 0;
  int responder_resources = 0;
  std::string private_data;  // As the caller gave it.
};

// The latest of each that was passed since Reset.
struct Settings {
  std::optional<ConnectionParameters> connect;
  std::optional<ConnectionParameters> accept;
  std::optional<int> tos;
  std::optional<int> ack_timeout;
  std::optional<int> backlog;
  std::optional<int> inline_size;  // It is that of the latest queue pair.
};
Settings LastSettings();

// ---- Random faults ----

// Each rate is a probability from 0 to 1.
struct FaultRates {
  // For each call that sets something up or queries it: every Call but those named below.
  double call_fails = 0;
  // For each ibv_post_send or ibv_post_recv. It fails at a random place in its chain.
  double post_fails = 0;
  // For each ibv_req_notify_cq, and each poll or event fetch that has something to return.
  double poll_fails = 0;
  // For each resolution or connect: it ends in an error event. A reject loses its private data.
  double connect_fails = 0;
  // For each request: it, or its completion, is up to a millisecond late and holds up its own
  // queue, while other queues overtake it. Also delays the accepting side's ESTABLISHED.
  double delay = 0;
  // For each request sent: one of the two queue pairs breaks.
  double qp_breaks = 0;
  // For each request sent: CutConnection with AfterCut::kRetryExceeded.
  double peer_vanishes = 0;
};

struct Faults {
  uint64_t seed = 0;
  FaultRates rates = {};
};

// One seed gives one sequence of decisions. Which call meets which decision depends on the order of
// the calls, so only a single-threaded run without delays repeats exactly. `{}` ends the faults.
void SetFaults(const Faults& faults);

// ---- Scripted faults ----

// The functions that can be made to fail.
enum class Call {
  kCreateEventChannel,
  kCreateId,
  kSetOption,
  kBindAddr,
  kListen,
  kResolveAddr,
  kResolveRoute,
  kCreateQp,
  kConnect,
  kAccept,
  kReject,
  kDisconnect,
  kNotify,
  kGetCmEvent,
  kGetDevices,
  kQueryDevice,
  kQueryPort,
  kForkInit,
  kAllocPd,
  kRegMr,
  kAllocMw,
  kCreateCompChannel,
  kCreateCq,
  kReqNotifyCq,
  kGetCqEvent,
  kPollCq,
  kPostSend,
  kPostRecv,
  kGetAsyncEvent,
};

// The `nth` next `call` does nothing and reports `error`, a positive errno value, in that
// function's own way. Polls and event fetches count only when they have something to return.
void FailNext(Call call, int error, int nth = 1);

// The next ibv_post_send whose chain reaches `index` (from 0) posts the requests before it, then
// returns ENOMEM (negated under kIwarp) and leaves errno 0.
void FailPostSendAt(size_t index);

// The next ibv_post_send posts its whole chain, yet returns an error with a null bad_wr.
void FailNextDoorbell();

// Passes the private data of the next kConnect, kAccept or kReject through `rewrite`, which must
// not call into the simulation.
void RewriteNextPrivateData(Call call, std::function<void(std::string&)> rewrite);

// While held, requests are carried out but no send queue reports a completion.
void HoldSendCompletions();
void ReleaseSendCompletions();

// While held, a registration of at least this many bytes does not return.
void HoldRegistrations(size_t bytes);
void ReleaseRegistrations();

// While held, no SEND, READ or WRITE is carried out, and none times out. rdma_cm is not affected.
void HoldDelivery();
void HoldDeliveryFrom(uint32_t qp_num);  // Of that queue pair alone.
void ReleaseDelivery();

// The next `count` times that a CQ would get a completion, polls find nothing new until
// ibv_req_notify_cq is called; it then lands just before the CQ is armed, and so raises no event.
// A CQ that is armed already gets an empty wake-up first. A poller that never arms never sees it.
void RaceArming(int count = 1);

// While on, a SEND of no bytes is lost, and ends in RETRY_EXC_ERR.
void DropEmptySends(bool drop);

// Registration fails with ENOMEM (EPERM if `bytes` is 0) when it would pin more than this.
// Except under kIwarp, CQs and QPs count too.
void SetLockedMemoryLimit(size_t bytes);

// The next four functions return false if no live queue pair has the number.

// Puts a queue pair in the error state. Its oldest unfinished send, or else receive, completes with
// `wc_status` (an ibv_wc_status) and the rest are flushed.
bool BreakQp(uint32_t qp_num, int wc_status);

// Puts a queue pair in the error state and raises `event_type` (an ibv_event_type) for it.
bool BreakQpWithEvent(uint32_t qp_num, int event_type);

// Raises CQ_ERR for the queue pair's receive CQ, which yields nothing from then on. Each queue pair
// that uses it gets QP_FATAL.
bool BreakCqOf(uint32_t qp_num);

// Nothing passes between the queue pair and its peer any more, in either direction, rdma_cm
// messages included, and neither is told.
enum class AfterCut {
  kRetryExceeded,  // A request ends in RETRY_EXC_ERR after a few milliseconds.
  kHang,           // A request never ends.
};
bool CutConnection(uint32_t qp_num, AfterCut after);

// Raises PORT_ERR or PORT_ACTIVE. While the port is down its addresses give -ENETUNREACH, and
// requests end in RETRY_EXC_ERR unless it is up again within the retry time.
void SetPortDown(int device);
void SetPortUp(int device);

// An unanswered request is retried for this long. Until this is called, that is 3 ms.
void SetRetryTime(std::chrono::microseconds time);

// Raises ADDR_CHANGE on each listener that is bound to the device, as a bond's failover does. Those
// listeners get no more requests.
void MoveAddresses(int device);

// Raises DEVICE_FATAL and flushes the device's queue pairs. Creating anything on it gives EIO.
void FailDevice(int device);

// Raises DEVICE_REMOVAL on each id bound to the device, and DEVICE_FATAL. Its queue pairs stop
// without flushing, its addresses give ENODEV, and its destroy verbs release their object but
// return EIO. Wildcard listeners live on.
void RemoveDevice(int device);

// After FailDevice or RemoveDevice, lets the device serve new connections under the same context.
void RestoreDevice(int device);

}  // namespace darpc::simnic
