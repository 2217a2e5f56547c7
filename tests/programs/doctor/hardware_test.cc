// Hardware that Soft-RoCE cannot stand in for, as trees in the shape of sysfs.

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/programs/doctor/findings.h"
#include "tools/darpc/doctor/devices.h"
#include "tools/darpc/doctor/report.h"

namespace darpc::doctor {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class DoctorHardware : public ::testing::Test {
 protected:
  void SetUp() override {
    std::string name = ::testing::TempDir() + "sysfs.XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    sysfs_ = name;
    Write("class/infiniband_verbs/uverbs0/ibdev", "nic0");
    SetDevice("node_type", "1: CA");
    SetPort("state", "4: ACTIVE");
    SetPort("phys_state", "5: LinkUp");
    SetPort("link_layer", "Ethernet");
  }
  void TearDown() override { std::filesystem::remove_all(sysfs_); }

  void Write(const std::string& file, const std::string& line) {
    create_directories((sysfs_ / file).parent_path());
    std::ofstream(sysfs_ / file) << line << "\n";
  }
  void SetDevice(const std::string& file, const std::string& line) {
    Write("class/infiniband/nic0/" + file, line);
  }
  void SetPort(const std::string& file, const std::string& line) {
    SetDevice("ports/1/" + file, line);
  }
  void AddGid(const std::string& index, const std::string& gid, const std::string& interface) {
    SetPort("gids/" + index, gid);
    SetPort("gid_attrs/ndevs/" + index, interface);
  }
  void MakeInfiniBand() {
    SetPort("link_layer", "InfiniBand");
    SetPort("gids/0", "fec0:0000:0000:0001:0002:c903:0000:0a01");
  }

  static Interface Ipoib(const std::string& name, const std::string& guid_end,
                         const std::string& address) {
    return {.name = name,
            .up = true,
            .hardware_address = "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:" + guid_end,
            .addresses = {address}};
  }

  // A host whose libraries and device files are in order.
  Host HostWith(const std::vector<Interface>& interfaces) const {
    Host host = {.devices = ReadDevices(sysfs_, interfaces),
                 .connection_manager = DeviceFile(),
                 .interfaces = interfaces};
    for (Device& device : host.devices) device.listed = true;
    return host;
  }

  std::filesystem::path sysfs_;
};

TEST_F(DoctorHardware, InfiniBandPortGetsTheIpoibInterfaceWithItsGuid) {
  MakeInfiniBand();
  SetDevice("device/numa_node", "1");
  SetPort("rate", "100 Gb/sec (4X EDR)");
  const Host host =
      HostWith({Ipoib("ib1", "0a:02", "198.51.100.1"), Ipoib("ib0", "0a:01", "192.0.2.1")});
  EXPECT_THAT(HostReport(host), HasSubstr("  nic0, on NUMA node 1\n"
                                          "    port 1: active, InfiniBand, 100 Gb/sec (4X EDR)\n"
                                          "      ib0: 192.0.2.1\nMemory"));
  EXPECT_THAT(CheckDevices(host), IsEmpty());
}

TEST_F(DoctorHardware, EfaIsNamedAsADeviceWithoutReliableConnections) {
  SetDevice("node_type", "7: unspecified");
  EXPECT_THAT(FindingsReport(CheckDevices(HostWith({}))), HasSubstr("[no-reliable-connections]"));
}

TEST_F(DoctorHardware, InfiniBandNeedsIpoib) {
  MakeInfiniBand();
  const Findings findings = CheckDevices(HostWith({}));
  ASSERT_THAT(Names(findings, Severity::kError), ElementsAre("no-interface"));
  EXPECT_THAT(findings[0].commands, ElementsAre("sudo modprobe ib_ipoib"));
}

TEST_F(DoctorHardware, InfiniBandNeedsACableThenASubnetManagerThenItsInterfaceUp) {
  MakeInfiniBand();
  Interface interface = Ipoib("ib0", "0a:01", "192.0.2.1");
  interface.up = false;
  const auto report = [&] { return FindingsReport(CheckDevices(HostWith({interface}))); };
  SetPort("state", "1: DOWN");
  SetPort("phys_state", "2: Polling");
  EXPECT_THAT(report(), HasSubstr("[port-down]: nic0 port 1 is down: it has no link (Polling)"));
  SetPort("state", "2: INIT");
  EXPECT_THAT(report(), HasSubstr("error [no-subnet-manager]"));
  SetPort("state", "4: ACTIVE");
  EXPECT_THAT(report(), HasSubstr("$ sudo ip link set ib0 up\n"));
}

TEST_F(DoctorHardware, IwarpPortGetsTheInterfacesWithItsMacAddress) {
  SetDevice("node_type", "4: RNIC");
  SetDevice("device/numa_node", "-1");
  SetPort("gids/0", "0200:5e10:0001:0000:0000:0000:0000:0000");
  const Host host = HostWith({
      {.name = "eth0",
       .up = true,
       .hardware_address = "02:00:5e:10:00:02",
       .addresses = {"198.51.100.1"}},
      {.name = "eth1", .up = true, .hardware_address = "02:00:5e:10:00:01"},
      {.name = "eth1.7",
       .up = true,
       .hardware_address = "02:00:5e:10:00:01",
       .addresses = {"192.0.2.1"}},
  });
  EXPECT_THAT(HostReport(host), HasSubstr("  nic0, on no particular NUMA node\n"
                                          "    port 1: active, iWARP on Ethernet\n"
                                          "      eth1: no IP address\n"
                                          "      eth1.7: 192.0.2.1\n"));
  EXPECT_EQ(host.RdmaAddress(), "192.0.2.1");
}

TEST_F(DoctorHardware, RocePortIsReachedThroughAVlanWithOnlyIpv6) {
  AddGid("0", "fe80:0000:0000:0000:0000:5eff:fe10:0001", "eth0");
  AddGid("1", "0000:0000:0000:0000:0000:0000:0000:0000", "");
  AddGid("2", "2001:0db8:0000:0000:0000:0000:0000:0001", "eth0.7");
  const Host host = HostWith(
      {{.name = "eth0", .up = true}, {.name = "eth0.7", .up = true, .addresses = {"2001:db8::1"}}});
  EXPECT_EQ(host.RdmaAddress(), "2001:db8::1");
  const Findings findings = CheckServer(host, {.address = "rdma://[::1]:9060", .loopback = true});
  ASSERT_THAT(Names(findings, Severity::kError), ElementsAre("loopback"));
  EXPECT_THAT(findings[0].commands, ElementsAre("darpc doctor 'rdma://[2001:db8::1]:9060'"));
}

TEST_F(DoctorHardware, ContainersInterfaceIsNotTakenForTheHostsOfTheSameName) {
  AddGid("0", "fe80:0000:0000:0000:0000:5eff:fe10:0001", "eth0");
  AddGid("1", "0000:0000:0000:0000:0000:ffff:c000:0201", "eth0");
  const Host host = HostWith({{.name = "eth0", .up = true, .addresses = {"198.51.100.1"}}});
  EXPECT_THAT(Names(CheckDevices(host), Severity::kError), ElementsAre("no-interface"));
}

TEST_F(DoctorHardware, SparePortWithoutACableIsOnlyAWarning) {
  AddGid("0", "0000:0000:0000:0000:0000:ffff:c000:0201", "eth0");
  SetDevice("ports/2/state", "1: DOWN");
  const Host host = HostWith({{.name = "eth0", .up = true, .addresses = {"192.0.2.1"}}});
  EXPECT_THAT(Names(CheckDevices(host), Severity::kWarning), ElementsAre("port-down"));
  EXPECT_THAT(Names(CheckDevices(host), Severity::kError), IsEmpty());
}

TEST_F(DoctorHardware, DeviceWithoutUverbsIsNotBlamedOnTheProvider) {
  AddGid("0", "0000:0000:0000:0000:0000:ffff:c000:0201", "eth0");
  std::filesystem::remove_all(sysfs_ / "class/infiniband_verbs");
  Host host = HostWith({{.name = "eth0", .up = true, .addresses = {"192.0.2.1"}}});
  host.devices[0].listed = false;
  const Findings findings = CheckDevices(host);
  ASSERT_THAT(Names(findings, Severity::kError), ElementsAre("no-module"));
  EXPECT_THAT(findings[0].commands, ElementsAre("sudo modprobe -a ib_uverbs"));
}

TEST_F(DoctorHardware, OnlySoftRoceIsAddedAnewAfterASilentSelfCall) {
  const SelfCall call = {Transport::kRdma, "192.0.2.1", "nic0", 1, absl::DeadlineExceededError("")};
  EXPECT_THAT(CheckSelfCall(HostWith({}), call).at(0).commands, ElementsAre("sudo dmesg"));
  SetDevice("node_desc", "rxe");
  SetDevice("parent", "eth0");
  EXPECT_THAT(
      CheckSelfCall(HostWith({}), call).at(0).commands,
      ElementsAre("sudo rdma link delete nic0 && sudo rdma link add nic0 type rxe netdev eth0"));
}

TEST(DoctorNoDevice, CapableAdapterGetsItsDriverAndNotSoftRoce) {
  const Findings findings = CheckDevices({.interfaces = {{.name = "eth0", .driver = "mlx5_core"}}});
  ASSERT_THAT(Names(findings, Severity::kWarning), ElementsAre("no-device"));
  EXPECT_THAT(findings[0].commands, ElementsAre("sudo modprobe mlx5_ib"));
}

TEST(DoctorNoDevice, InterfaceNameCannotAddACommandToTheCure) {
  const Findings findings =
      CheckDevices({.interfaces = {{.name = "a';id", .up = true, .addresses = {"192.0.2.1"}}}});
  EXPECT_THAT(findings.at(0).commands,
              ElementsAre("sudo modprobe rdma_rxe",
                          R"(sudo rdma link add rxe0 type rxe netdev 'a'\'';id')"));
}

}  // namespace
}  // namespace darpc::doctor
