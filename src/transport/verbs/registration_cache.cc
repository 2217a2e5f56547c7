#include "src/transport/verbs/registration_cache.h"

#include <atomic>
#include <vector>

#include "src/base/blocking_pool.h"
#include "src/base/buffer_pool.h"
#include "src/transport/verbs/instance.h"

namespace darpc::internal::verbs {
namespace {

constexpr auto kPauseAfterRefusal = std::chrono::seconds(1);

// Registering more than this would hold up the manager thread's handshakes, so it gets a thread.
constexpr size_t kLargestOnManager = size_t{4} << 20;

struct BulkPin {
  Pin pin;
  bool bindable;
};

// The kernel counts the right to bind windows as write access, which read-only pages refuse.
absl::StatusOr<BulkPin> PinSegment(const ProtectionDomain& domain, const Segment& segment) {
  if (segment.origin() == Segment::Origin::kPool) {
    MoveToNodeOf(*domain.pd().context->device, segment.bytes());
    if (ibv_is_fork_initialized() == IBV_FORK_DISABLED) KeepFromChildren(segment.bytes());
  }
  const auto pin_with = [&](int access) -> absl::StatusOr<BulkPin> {
    absl::StatusOr<Pin> pin = Pin::Create(domain.pd(), segment.bytes(), access, Purpose::kBulk);
    if (!pin.ok()) return pin.status();
    return BulkPin{*std::move(pin), (access & IBV_ACCESS_MW_BIND) != 0};
  };
  const int access = domain.BulkAccess(segment.writable());
  if (absl::StatusOr<BulkPin> pin = pin_with(access);
      pin.ok() || segment.writable() || (access & IBV_ACCESS_MW_BIND) == 0) {
    return pin;
  }
  return pin_with(access & ~IBV_ACCESS_MW_BIND);
}

}  // namespace

class RegistrationCache::Entry final : public Segment::Registration, public ListNode {
 public:
  Entry(const RegistrationCache& owner, Segment& registered)
      : cache(&owner),
        segment(registered),
        keep_alive(owner.domain_.instance().shared_from_this()) {}

  // The Instance may die with `keep_alive`, and must not find this Entry then.
  ~Entry() override { Unlink(); }

  void Finish(absl::StatusOr<BulkPin> outcome) {
    const absl::Status status = outcome.status();
    if (status.ok()) {
      bindable = outcome->bindable;
      mr = pin.emplace(std::move(outcome->pin)).region.get();
    }
    next_try = SystemClock().Now() + kPauseAfterRefusal;
    for (Done& done : std::exchange(waiting, {})) done(status);
  }

  // Any thread may read these four. `bindable` is written before `mr`.
  std::atomic<const RegistrationCache*> cache;
  std::atomic<ibv_mr*> mr = nullptr;
  bool bindable = false;
  std::atomic<TimePoint> next_try = TimePoint::min();

  Segment& segment;
  std::shared_ptr<Instance> keep_alive;
  std::optional<Pin> pin;
  std::vector<Done> waiting;  // It is empty unless a registration is under way.
};

// Entries are left only if the device has failed.
RegistrationCache::~RegistrationCache() {
  entries_.ForEach([](Entry& entry) {
    entry.Unlink();
    entry.cache = nullptr;
    entry.pin.reset();
  });
}

RegistrationCache::Entry* RegistrationCache::EntryOf(const Segment& segment) const {
  for (Segment::Registration* next = segment.registrations(); next != nullptr;
       next = next->next()) {
    if (auto* const entry = static_cast<Entry*>(next); entry->cache == this) return entry;
  }
  return nullptr;
}

std::optional<RegistrationCache::Region> RegistrationCache::Find(const Segment& segment) const {
  const Entry* const entry = EntryOf(segment);
  if (entry == nullptr) return std::nullopt;
  if (ibv_mr* const mr = entry->mr) return Region{mr, entry->bindable};
  if (SystemClock().Now() < entry->next_try.load()) return Region();
  return std::nullopt;
}

void RegistrationCache::Add(std::shared_ptr<Segment> segment, Done done) {
  Instance& instance = domain_.instance();
  Entry* entry = EntryOf(*segment);
  if (entry == nullptr) {
    auto added = std::make_unique<Entry>(*this, *segment);
    entry = added.get();
    entries_.PushBack(*entry);
    segment->Add(std::move(added));
    if (instance.idle()) segment->set_on_idle_device(true);
    if (instance.failed()) Abandon();
  }
  if (entry->mr != nullptr) return done(absl::OkStatus());
  entry->waiting.push_back(std::move(done));
  if (entry->waiting.size() > 1) return;
  if (segment->bytes().size() <= kLargestOnManager)
    return entry->Finish(PinSegment(domain_, *segment));

  const absl::Status started = RunBlocking(
      [&domain = domain_, entry, segment, alive = instance.shared_from_this()]() mutable {
        absl::StatusOr<BulkPin> outcome = PinSegment(domain, *segment);
        ManagerThread::Get().Post(
            [entry, outcome = std::move(outcome), segment = std::move(segment),
             alive = std::move(alive)]() mutable { entry->Finish(std::move(outcome)); });
      });
  if (!started.ok()) entry->Finish(started);
}

void RegistrationCache::SetDeviceIdle(bool idle) {
  entries_.ForEach([idle](Entry& entry) { entry.segment.set_on_idle_device(idle); });
  if (idle && !entries_.empty()) TrimBufferPool();
}

// The references are dropped later, because the caller may be the Instance.
void RegistrationCache::Abandon() {
  std::vector<std::shared_ptr<Instance>> references;
  entries_.ForEach([&](Entry& entry) { references.push_back(std::move(entry.keep_alive)); });
  ManagerThread::Get().Post([references = std::move(references)] {});
}

}  // namespace darpc::internal::verbs
