<?xml version="1.0" encoding="UTF-8"?>
<!-- Who may publish and call what, for the default topic names and no namespace. See docs/how-to/secure.md. -->
<policy version="0.2.0">
  <enclaves>
    <enclave path="/sim2real/supervisor">
      <!-- The only writer of motor commands. -->
      <profiles>
        <profile ns="/" node="supervisor">
          <topics publish="ALLOW">
            <topic>joint_commands</topic>
            <topic>supervisor/step</topic>
            <topic>sim2real/status</topic>
            <topic>sim2real/events</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>*</topic>
          </topics>
          <services reply="ALLOW">
            <service>supervisor/estop</service>
            <service>supervisor/release_estop</service>
            <service>supervisor/reset</service>
            <service>~/get_type_description</service>
          </services>
        </profile>
      </profiles>
    </enclave>
    <enclave path="/sim2real/gates">
      <!-- The only source of authority. -->
      <profiles>
        <profile ns="/" node="gates">
          <topics publish="ALLOW">
            <topic>gates/lease</topic>
            <topic>gates/status</topic>
            <topic>sim2real/events</topic>
            <topic>/diagnostics</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>*</topic>
          </topics>
          <services reply="ALLOW">
            <service>gates/*</service>
            <service>~/get_type_description</service>
          </services>
          <services request="ALLOW">
            <service>supervisor/reset</service>
          </services>
        </profile>
      </profiles>
    </enclave>
    <enclave path="/sim2real/policy">
      <!-- It can ask, and nothing more. -->
      <profiles>
        <profile ns="/" node="policy">
          <topics publish="ALLOW">
            <topic>policy/request</topic>
            <topic>policy/cycle</topic>
            <topic>policy/frames/*</topic>
            <topic>sim2real/status</topic>
            <topic>sim2real/events</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>*</topic>
          </topics>
          <services reply="ALLOW">
            <service>teleop/*</service>
            <service>~/get_type_description</service>
          </services>
        </profile>
      </profiles>
    </enclave>
    <enclave path="/sim2real/logger">
      <!-- It only listens. -->
      <profiles>
        <profile ns="/" node="logger">
          <topics publish="ALLOW">
            <topic>sim2real/status</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>*</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/get_type_description</service>
          </services>
        </profile>
      </profiles>
    </enclave>
    <enclave path="/sim2real/robot">
      <!-- The simulator, or the driver and its backstop. Add your hardware's command topics if they have other names. -->
      <profiles>
        <profile ns="/" node="*">
          <topics publish="ALLOW">
            <topic>joint_states</topic>
            <topic>calibrated_joint_states</topic>
            <topic>*/commands</topic>
            <topic>*/joint_trajectory</topic>
            <topic>lowcmd</topic>
            <topic>imu</topic>
            <topic>odom</topic>
            <topic>foot_forces</topic>
            <topic>joint_currents</topic>
            <topic>joint_temperatures</topic>
            <topic>battery_state</topic>
            <topic>clock</topic>
            <topic>contacts/*</topic>
            <topic>driver/beat</topic>
            <topic>sim2real/status</topic>
            <topic>sim2real/events</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>*</topic>
          </topics>
          <services reply="ALLOW">
            <service>robot/*</service>
            <service>~/get_type_description</service>
          </services>
          <services request="ALLOW">
            <service>controller_manager/list_controllers</service>
            <service>controller_manager/switch_controller</service>
            <service>*/get_parameters</service>
            <service>*/gripper_cmd/_action/send_goal</service>
            <service>*/gripper_action/_action/send_goal</service>
          </services>
        </profile>
      </profiles>
    </enclave>
    <enclave path="/sim2real/operator">
      <!-- Starts, approves and steers. It cannot forge a state, a request, a lease or a command. -->
      <profiles>
        <profile ns="/" node="*">
          <topics publish="ALLOW">
            <topic>goal</topic>
            <topic>cmd_vel</topic>
            <topic>estop</topic>
            <topic>teleop/command</topic>
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>*</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/get_type_description</service>
          </services>
          <services request="ALLOW">
            <service>gates/*</service>
            <service>supervisor/estop</service>
            <service>supervisor/release_estop</service>
            <service>teleop/*</service>
            <service>robot/*</service>
            <service>controller_manager/list_controllers</service>
            <service>*/get_parameters</service>
          </services>
        </profile>
      </profiles>
    </enclave>
    <enclave path="/sim2real/observer">
      <!-- Watches and stops. It cannot publish the e-stop topic, where `false` is a heartbeat. -->
      <profiles>
        <profile ns="/" node="*">
          <topics publish="ALLOW">
            <topic>/parameter_events</topic>
          </topics>
          <topics subscribe="ALLOW">
            <topic>*</topic>
          </topics>
          <services reply="ALLOW">
            <service>~/get_type_description</service>
          </services>
          <services request="ALLOW">
            <service>gates/review</service>
            <service>gates/review_json</service>
            <service>gates/review_of</service>
            <service>gates/stop</service>
            <service>supervisor/estop</service>
            <service>controller_manager/list_controllers</service>
            <service>*/get_parameters</service>
          </services>
        </profile>
      </profiles>
    </enclave>
  </enclaves>
</policy>
